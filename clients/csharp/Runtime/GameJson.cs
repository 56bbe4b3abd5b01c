#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace OpenGameAgent
{
    /// <summary>
    /// A JSON value, since .NET Standard 2.1 has none. A number keeps its digits as written.
    /// Build an object with <c>new GameJson { ["gold"] = 3 }</c>.
    /// </summary>
    public sealed class GameJson
    {
        public static readonly GameJson Null = new GameJson(null);

        // Null, a bool, a string, a Number, a list or a dictionary.
        private readonly object? value;

        /// <summary>Makes an empty object.</summary>
        public GameJson() => value = new Dictionary<string, GameJson>();

        private GameJson(object? value) => this.value = value;

        public static GameJson Array(IEnumerable<GameJson?> items) =>
            new GameJson(items.Select(item => item ?? Null).ToList());

        public static GameJson Array(IEnumerable<string> items) =>
            Array(items.Select(item => (GameJson)item));

        /// <exception cref="FormatException">The text is not JSON.</exception>
        public static GameJson Parse(string text) => new JsonParser(text).ReadDocument();

        public bool IsNull => value == null;

        /// <summary>An object's member, or <see cref="Null"/> if there is none.</summary>
        [System.Diagnostics.CodeAnalysis.AllowNull]
        public GameJson this[string key]
        {
            get => !IsNull && Members.TryGetValue(key, out var member) ? member : Null;
            set => As<Dictionary<string, GameJson>>("an object")[key] = value ?? Null;
        }

        public IReadOnlyDictionary<string, GameJson> Members => As<Dictionary<string, GameJson>>("an object");

        public IReadOnlyList<GameJson> Items => IsNull ? new List<GameJson>() : As<List<GameJson>>("an array");

        public string? AsString() => IsNull ? null : As<string>("a string");

        public bool AsBool() => As<bool>("a boolean");

        /// <summary>Also reads "3.0", which models write for 3.</summary>
        public long AsLong() => long.Parse(As<Number>("a number").Text, NumberStyles.Float, CultureInfo.InvariantCulture);

        public double AsDouble() => double.Parse(As<Number>("a number").Text, CultureInfo.InvariantCulture);

        public static implicit operator GameJson(string? text) => new GameJson(text);

        public static implicit operator GameJson(bool flag) => new GameJson(flag);

        public static implicit operator GameJson(long number) => FromDigits(number.ToString(CultureInfo.InvariantCulture));

        public static implicit operator GameJson(float number) => FromReal(number, float.IsFinite(number));

        public static implicit operator GameJson(double number) => FromReal(number, double.IsFinite(number));

        /// <summary>The value as compact JSON.</summary>
        public override string ToString()
        {
            var json = new StringBuilder();
            Write(json);
            return json.ToString();
        }

        internal static GameJson FromDigits(string text) => new GameJson(new Number(text));

        internal GameJson ShallowCopy() => new GameJson(Members.ToDictionary(pair => pair.Key, pair => pair.Value));

        private static GameJson FromReal(IFormattable number, bool isFinite) =>
            isFinite ? FromDigits(number.ToString("R", CultureInfo.InvariantCulture)) : Null;

        private T As<T>(string expected) =>
            value is T typed ? typed : throw new InvalidCastException($"The JSON value is not {expected}.");

        private void Write(StringBuilder json)
        {
            switch (value)
            {
                case string text:
                    WriteString(json, text);
                    break;
                case Number number:
                    json.Append(number.Text);
                    break;
                case bool flag:
                    json.Append(flag ? "true" : "false");
                    break;
                case List<GameJson> items:
                    WriteEach(json, '[', items, item => item.Write(json), ']');
                    break;
                case Dictionary<string, GameJson> members:
                    WriteEach(json, '{', members, pair => pair.Value.Write(WriteString(json, pair.Key).Append(':')), '}');
                    break;
                default:
                    json.Append("null");
                    break;
            }
        }

        private static void WriteEach<T>(StringBuilder json, char open, IEnumerable<T> items, Action<T> write, char close)
        {
            json.Append(open);
            var separator = "";
            foreach (var item in items)
            {
                json.Append(separator);
                write(item);
                separator = ",";
            }
            json.Append(close);
        }

        private static StringBuilder WriteString(StringBuilder json, string text)
        {
            json.Append('"');
            foreach (var letter in text)
            {
                if (letter == '"' || letter == '\\') json.Append('\\').Append(letter);
                else if (letter < ' ') json.Append("\\u").Append(((int)letter).ToString("x4"));
                else json.Append(letter);
            }
            return json.Append('"');
        }

        private sealed class Number
        {
            public readonly string Text;

            public Number(string text) => Text = text;
        }
    }
}
