#nullable enable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace OpenGameAgent
{
    /// <summary>
    /// One session (a playthrough) on an OpenGameAgent service. Call it from the main thread,
    /// and every handler and callback runs there too. No call blocks.
    /// </summary>
    public sealed class GameAgentClient : IDisposable
    {
        private readonly Transport transport;
        private readonly ConcurrentDictionary<string, Task> settling = new ConcurrentDictionary<string, Task>();

        // Sent again after a load, an input of the old timeline would act on the new one.
        private int loads;

        public GameAgentClient(string url, string sessionId)
        {
            transport = new Transport(url);
            SessionId = sessionId;
        }

        public string SessionId { get; }

        /// <summary>A player's token or the server key. Replace it at any time.</summary>
        public string? Token { get => transport.Token; set => transport.Token = value; }

        /// <summary>A reusable credential, which <see cref="PairAsync"/> sets.</summary>
        public string? Credential { get => transport.Credential; set => transport.Credential = value; }

        /// <summary>How often a call that is safe to repeat is tried again.</summary>
        public int Retries { get; set; } = 8;

        /// <summary>Gives a character an input and waits for the end of the run.</summary>
        /// <param name="onText">Gets the message being spoken, whole so far, each time it grows.</param>
        /// <param name="onEvent">Gets every agent frame.</param>
        /// <param name="cancellation">Hangs up, which leaves the run resumable. See also <see cref="AbortAsync"/>.</param>
        public Task<RunResult> RunAsync(
            string actorId, GameInput input, Action<string>? onText = null, Action<GameJson>? onEvent = null, CancellationToken cancellation = default)
        {
            var body = InSession(input.ToJson());
            body["actorId"] = actorId;
            var loadsBefore = loads;
            Task<RunResult> Attempt() => loads == loadsBefore
                ? StreamRunAsync(body, onText, onEvent, cancellation)
                : throw new GameAgentException("session_restored", "A save was loaded during the run.");
            return RetryAsync(Attempt, cancellation);
        }

        /// <summary>Adds a message to the next turn of a run. False if the character is not running.</summary>
        public Task<bool> SteerAsync(string actorId, GameJson payload) =>
            ControlAsync("steer", new GameJson { ["actorId"] = actorId, ["payload"] = payload });

        /// <summary>Ends a run for good. False if the character is not running.</summary>
        public Task<bool> AbortAsync(string actorId) => ControlAsync("abort", new GameJson { ["actorId"] = actorId });

        /// <summary>
        /// Performs the session's actions, each at most once, until it is cancelled. It reconnects
        /// by itself, and throws only if the service refuses the stream.
        /// </summary>
        /// <param name="onError">Hears of lost connections, refused receipts and the handler's exceptions.</param>
        public async Task ServeActionsAsync(
            Func<GameAction, Task<Outcome>> handler, IOperationLog log, Action<Exception> onError, CancellationToken cancellation)
        {
            try
            {
                await new ActionServer(transport, settling, handler, log, onError, cancellation).ServeAsync(SessionId);
            }
            catch (OperationCanceledException) when (cancellation.IsCancellationRequested)
            {
                // Being cancelled is how serving ends.
            }
        }

        public async Task<IReadOnlyList<Approval>> PendingApprovalsAsync()
        {
            var answer = await PostRetriedAsync("/v1/approvals/pending", new GameJson { ["limit"] = 256 });
            return answer["approvals"].Items.Select(json => new Approval(json)).ToList();
        }

        public Task ApproveAsync(Approval approval) => RespondAsync(approval, "approve", null);

        public Task DenyAsync(Approval approval, string? reason = null) => RespondAsync(approval, "deny", reason);

        /// <summary>Marks every character's mind as it is now. A used name is overwritten.</summary>
        public Task CheckpointAsync(string checkpointId) => PostRetriedAsync("/v1/saves/checkpoint", Mark(checkpointId));

        /// <summary>Returns every character to a checkpoint, and answers the new generation's ID.</summary>
        public async Task<string> RestoreAsync(string checkpointId, string? generationId = null)
        {
            loads++;
            var body = Mark(checkpointId);
            body["generationId"] = generationId ?? Guid.NewGuid().ToString("N");
            return (await PostRetriedAsync("/v1/saves/restore", body))["generationId"].AsString()!;
        }

        public Task ForkAsync(string checkpointId, string newSessionId) =>
            PostAsync("/v1/saves/fork", new GameJson { ["checkpointId"] = checkpointId, ["newSessionId"] = newSessionId });

        /// <summary>Each has a "checkpointId" and a "createdAt".</summary>
        public async Task<IReadOnlyList<GameJson>> ListCheckpointsAsync() =>
            (await PostRetriedAsync("/v1/saves/list", new GameJson()))["checkpoints"].Items;

        public Task DeleteCheckpointAsync(string checkpointId) => PostAsync("/v1/saves/delete", Mark(checkpointId));

        public async Task<byte[]> ExportSessionAsync() =>
            Convert.FromBase64String((await PostRetriedAsync("/v1/sessions/export", new GameJson()))["archive"].AsString()!);

        public Task ImportSessionAsync(byte[] archive)
        {
            loads++;
            return PostAsync("/v1/sessions/import", new GameJson { ["archive"] = Convert.ToBase64String(archive) });
        }

        public Task DeleteSessionAsync()
        {
            loads++;
            return PostAsync("/v1/sessions/delete", new GameJson());
        }

        /// <summary>Trades a single-use credential for a reusable one, which the client then sends.</summary>
        public async Task PairAsync(string singleUseCredential)
        {
            var body = new GameJson { ["credential"] = singleUseCredential };
            Credential = (await transport.PostAsync("/v1/credentials/exchange", body, default))["credential"].AsString();
        }

        /// <summary>Calls any other route once, adding the session's ID to the body.</summary>
        public Task<GameJson> PostAsync(string path, GameJson body, CancellationToken cancellation = default) =>
            transport.PostAsync(path, InSession(body), cancellation);

        public void Dispose() => transport.Dispose();

        private async Task<RunResult> StreamRunAsync(GameJson body, Action<string>? onText, Action<GameJson>? onEvent, CancellationToken cancellation)
        {
            var result = GameJson.Null;
            var text = "";
            bool OnFrame(string name, GameJson frame)
            {
                if (name == "result") result = frame;
                if (name != "agent") return result.IsNull;
                onEvent?.Invoke(frame);
                if (frame["kind"].AsString() == "MessageStarted") text = "";
                if (frame["modelEvent"]["kind"].AsString() == "TextDelta") onText?.Invoke(text += frame["modelEvent"]["delta"].AsString());
                return true;
            }
            await transport.StreamAsync("/v1/run/stream", body, OnFrame, cancellation);
            var run = new RunResult(result);
            return GameAgentException.IsTransientCode(run.ErrorCode) ? throw new GameAgentException(run.ErrorCode!, run.Error ?? "") : run;
        }

        private async Task<bool> ControlAsync(string verb, GameJson body)
        {
            try
            {
                return (await PostAsync("/v1/control/" + verb, body))["accepted"].AsBool();
            }
            catch (GameAgentException error) when (error.Code == "actor_not_running")
            {
                return false;
            }
        }

        private Task RespondAsync(Approval approval, string response, string? reason) =>
            PostAsync("/v1/approvals/respond", new GameJson
            {
                ["actorId"] = approval.ActorId,
                ["approvalId"] = approval.Json["approvalId"],
                ["expectedRevision"] = approval.Json["revision"],
                ["response"] = response,
                ["reason"] = reason,
            });

        private Task<GameJson> PostRetriedAsync(string path, GameJson body) => RetryAsync(() => PostAsync(path, body), default);

        private Task<T> RetryAsync<T>(Func<Task<T>> attempt, CancellationToken cancellation) =>
            Transport.RetryAsync(attempt, (failures, error) => error.IsTransient && failures <= Retries, cancellation);

        private GameJson InSession(GameJson body)
        {
            var copy = body.ShallowCopy();
            copy["sessionId"] = SessionId;
            return copy;
        }

        private static GameJson Mark(string checkpointId) => new GameJson { ["checkpointId"] = checkpointId };
    }
}
