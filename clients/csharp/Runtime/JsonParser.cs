#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;
using System.Text.RegularExpressions;

namespace OpenGameAgent
{
    internal sealed class JsonParser
    {
        // Deeper than anything the service sends, and far from overflowing the stack.
        private const int MaxDepth = 256;
        private static readonly Regex Number = new Regex(@"\G-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?");

        private readonly string text;
        private int position;

        public JsonParser(string text) => this.text = text;

        public GameJson ReadDocument()
        {
            var value = ReadValue(0);
            SkipSpace();
            return position == text.Length ? value : throw Expected("the end");
        }

        private GameJson ReadValue(int depth)
        {
            if (depth > MaxDepth) throw Expected("less nesting");
            if (Take("\"")) return ReadString();
            if (Take("{")) return ReadObject(depth + 1);
            if (Take("[")) return ReadArray(depth + 1);
            if (Take("null")) return GameJson.Null;
            if (Take("true")) return true;
            if (Take("false")) return false;
            var number = Number.Match(text, position);
            position += number.Length;
            return number.Success ? GameJson.FromDigits(number.Value) : throw Expected("a value");
        }

        private GameJson ReadObject(int depth)
        {
            var members = new GameJson();
            if (Take("}")) return members;
            do
            {
                Require("\"");
                var key = ReadString();
                Require(":");
                members[key] = ReadValue(depth);
            } while (Take(","));
            Require("}");
            return members;
        }

        private GameJson ReadArray(int depth)
        {
            var items = new List<GameJson>();
            if (Take("]")) return GameJson.Array(items);
            do items.Add(ReadValue(depth));
            while (Take(","));
            Require("]");
            return GameJson.Array(items);
        }

        private string ReadString()
        {
            var letters = new StringBuilder();
            for (var letter = Next(); letter != '"'; letter = Next())
            {
                letters.Append(letter == '\\' ? ReadEscape() : letter);
            }
            return letters.ToString();
        }

        private char ReadEscape()
        {
            var letter = Next();
            if (letter == 'u') return (char)int.Parse($"{Next()}{Next()}{Next()}{Next()}", NumberStyles.AllowHexSpecifier);
            var index = "\"\\/bfnrt".IndexOf(letter);
            return index >= 0 ? "\"\\/\b\f\n\r\t"[index] : throw Expected("an escape");
        }

        private char Next() => position < text.Length ? text[position++] : throw Expected("a closing quote");

        private bool Take(string token)
        {
            SkipSpace();
            var found = string.CompareOrdinal(text, position, token, 0, token.Length) == 0;
            if (found) position += token.Length;
            return found;
        }

        private void Require(string token)
        {
            if (!Take(token)) throw Expected(token);
        }

        private void SkipSpace()
        {
            while (position < text.Length && char.IsWhiteSpace(text[position])) position++;
        }

        private FormatException Expected(string what) =>
            new FormatException($"Invalid JSON: expected {what} at character {position}.");
    }
}
