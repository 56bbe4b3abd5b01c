#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;

namespace OpenGameAgent
{
    /// <summary>Something that a character should react to.</summary>
    public sealed class GameInput
    {
        /// <summary>Running an input again resumes it, or repeats its result. It never acts twice.</summary>
        public string InputId { get; set; } = Guid.NewGuid().ToString("N");

        public string Type { get; set; } = "dialogue";

        public GameJson Payload { get; set; } = new GameJson();

        public string TimelineId { get; set; } = "default";

        public long Tick { get; set; }

        public GameJson? Calendar { get; set; }

        /// <summary>An object of strings. "worldRevision" becomes an action's expected revision.</summary>
        public GameJson? Metadata { get; set; }

        /// <summary>An array of further parts, such as images.</summary>
        public GameJson? Content { get; set; }

        /// <summary>The world as it is now, which the model sees during this run only.</summary>
        public GameJson? Context { get; set; }

        /// <summary>The tools that are usable now, or null for all of the character's.</summary>
        public IEnumerable<string>? Tools { get; set; }

        public static GameInput Chat(string text) => new GameInput { Payload = new GameJson { ["text"] = text } };

        internal GameJson ToJson() => new GameJson
        {
            ["inputId"] = InputId,
            ["type"] = Type,
            ["payload"] = Payload,
            ["timelineId"] = TimelineId,
            ["tick"] = Tick,
            ["calendar"] = Calendar,
            ["metadata"] = Metadata,
            ["content"] = Content,
            ["context"] = Context,
            ["tools"] = Tools == null ? null : GameJson.Array(Tools),
        };
    }

    public sealed class RunResult
    {
        internal RunResult(GameJson json) => Json = json;

        /// <summary>The whole result, as the HTTP API describes it.</summary>
        public GameJson Json { get; }

        /// <summary>"Completed", "Failed", "SessionConflict", or "Duplicate" for an input that had finished.</summary>
        public string Status => Json["status"].AsString()!;

        public string? Error => Json["error"].AsString() ?? Json["agent"]["error"].AsString();

        /// <summary>Why the run failed, such as "aborted" or "provider_error".</summary>
        public string? ErrorCode => Json["errorCode"].AsString();

        /// <summary>The character's last message.</summary>
        public string Text
        {
            get
            {
                var message = Json["agent"]["newMessages"].Items.LastOrDefault(item => item["role"].AsString() == "Assistant");
                var parts = (message ?? GameJson.Null)["content"].Items.Where(part => part["kind"].AsString() == "text");
                return string.Concat(parts.Select(part => part["text"].AsString()));
            }
        }
    }

    /// <summary>A tool call that waits for a yes or a no.</summary>
    public sealed class Approval
    {
        internal Approval(GameJson json) => Json = json;

        public GameJson Json { get; }

        public string ActorId => Json["actorId"].AsString()!;

        public string ToolName => Json["toolName"].AsString()!;

        public GameJson Arguments => Json["arguments"];
    }
}
