#nullable enable
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace OpenGameAgent
{
    /// <summary>What a character asks the game to do.</summary>
    public sealed class GameAction
    {
        internal GameAction(GameJson json) => Json = json;

        /// <summary>The whole action, as the HTTP API describes it.</summary>
        public GameJson Json { get; }

        public string OperationId => Json["operationId"].AsString()!;

        public string ActorId => Json["actorId"].AsString()!;

        /// <summary>The tool's name.</summary>
        public string Name => Json["action"].AsString()!;

        public GameJson Arguments => Json["arguments"];

        /// <summary>The world's revision when the character decided, if the input gave one.</summary>
        public long? ExpectedRevision => Json["expectedRevision"].IsNull ? (long?)null : Json["expectedRevision"].AsLong();
    }

    /// <summary>The game's answer to an action.</summary>
    public sealed class Outcome
    {
        private readonly GameJson json;

        private Outcome(GameJson json) => this.json = json;

        /// <summary>The world changed. The context and tools replace the input's for the rest of the run.</summary>
        public static Outcome Committed(GameJson? result = null, long? stateRevision = null, GameJson? context = null, IEnumerable<string>? tools = null) =>
            new Outcome(new GameJson
            {
                ["status"] = "committed",
                ["result"] = result ?? new GameJson(),
                ["stateRevision"] = stateRevision,
                ["context"] = context,
                ["tools"] = tools == null ? null : GameJson.Array(tools),
            });

        /// <summary>The game's rules forbid it, and nothing changed.</summary>
        public static Outcome Rejected(string code, string? message = null) =>
            new Outcome(new GameJson { ["status"] = "rejected", ["code"] = code, ["message"] = message });

        public static Outcome Failed(string code, string? message = null) =>
            new Outcome(new GameJson { ["status"] = "failed", ["code"] = code, ["message"] = message });

        /// <summary>The text that the operation log keeps.</summary>
        public override string ToString() => json.ToString();
    }

    /// <summary>The game's memory of what it has done. Keep it as durably as the world itself.</summary>
    public interface IOperationLog
    {
        /// <summary>The text last recorded for this operation, or null.</summary>
        Task<string?> FindAsync(string operationId);

        Task RecordAsync(string operationId, string outcome);
    }

    /// <summary>A log for a world that lives in memory. Save its entries with the world.</summary>
    public sealed class MemoryOperationLog : IOperationLog
    {
        public ConcurrentDictionary<string, string> Entries { get; } = new ConcurrentDictionary<string, string>();

        public Task<string?> FindAsync(string operationId) =>
            Task.FromResult(Entries.TryGetValue(operationId, out var outcome) ? outcome : null);

        public Task RecordAsync(string operationId, string outcome)
        {
            Entries[operationId] = outcome;
            return Task.CompletedTask;
        }
    }
}
