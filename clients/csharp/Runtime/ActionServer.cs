#nullable enable
using System;
using System.Collections.Concurrent;
using System.Threading;
using System.Threading.Tasks;

namespace OpenGameAgent
{
    /// <summary>Takes a session's actions from one stream and performs each at most once.</summary>
    internal sealed class ActionServer
    {
        private static readonly string[] Echoed =
            { "sessionId", "actorId", "operationId", "timelineId", "tick", "calendar", "generationId", "expectedRevision" };

        private readonly Transport transport;
        private readonly ConcurrentDictionary<string, Task> settling;
        private readonly Func<GameAction, Task<Outcome>> handler;
        private readonly IOperationLog log;
        private readonly Action<Exception> onError;
        private readonly CancellationToken stop;

        public ActionServer(
            Transport transport, ConcurrentDictionary<string, Task> settling,
            Func<GameAction, Task<Outcome>> handler, IOperationLog log, Action<Exception> onError, CancellationToken stop)
        {
            this.transport = transport;
            this.settling = settling;
            this.handler = handler;
            this.log = log;
            this.onError = onError;
            this.stop = stop;
        }

        public async Task ServeAsync(string sessionId)
        {
            var body = new GameJson { ["sessionId"] = sessionId };
            for (var failures = 1; ; failures++)
            {
                var started = DateTime.UtcNow;
                try
                {
                    await transport.StreamAsync("/v1/actions/stream", body, Deliver, stop);
                }
                catch (GameAgentException error) when (error.MayPass)
                {
                    onError(error);
                    if (DateTime.UtcNow - started > TimeSpan.FromSeconds(10)) failures = 1;
                    await Transport.PauseAsync(failures, error, stop);
                }
            }
        }

        private bool Deliver(string frame, GameJson json)
        {
            if (frame == "action") _ = SettleInTurnAsync(new GameAction(json));
            return true;
        }

        // A new connection delivers an action again while its handler may still be at work.
        private async Task SettleInTurnAsync(GameAction action)
        {
            var turn = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
            while (settling.GetOrAdd(action.OperationId, turn.Task) is var current && current != turn.Task) await current;
            try
            {
                await Transport.RetryAsync(() => SettleAsync(action), ReportAndGoOn, stop);
            }
            catch (Exception error)
            {
                if (!stop.IsCancellationRequested) onError(error);
            }
            finally
            {
                settling.TryRemove(action.OperationId, out _);
                turn.SetResult(true);
            }
        }

        private bool ReportAndGoOn(int failures, GameAgentException error)
        {
            if (error.MayPass) onError(error);
            return error.MayPass;
        }

        private async Task<GameJson> SettleAsync(GameAction action)
        {
            var operation = new GameJson { ["sessionId"] = action.Json["sessionId"], ["actorId"] = action.ActorId, ["operationId"] = action.OperationId };
            var state = await transport.PostAsync("/v1/actions/reconcile", operation, stop);
            if (state["status"].AsString() != "dispatched") return state;

            var outcome = GameJson.Parse(await log.FindAsync(action.OperationId) ?? await PerformAsync(action));
            try
            {
                return await SendReceiptAsync(action, outcome);
            }
            catch (GameAgentException error) when (error.Status is 400 or 409 or 413)
            {
                onError(error);
                // Left open, the action would hold its conflict key for ever.
                return await SendReceiptAsync(action, new GameJson
                {
                    ["status"] = outcome["status"],
                    ["code"] = "details_refused",
                    ["message"] = "The game gave this status, but its details could not be delivered.",
                });
            }
        }

        private Task<GameJson> SendReceiptAsync(GameAction action, GameJson receipt)
        {
            foreach (var field in Echoed) receipt[field] = action.Json[field];
            if (receipt["status"].AsString() == "committed" && receipt["stateRevision"].IsNull)
            {
                receipt["stateRevision"] = action.Json["expectedRevision"];
            }
            return transport.PostAsync("/v1/actions/receipt", receipt, stop);
        }

        private async Task<string> PerformAsync(GameAction action)
        {
            // Recorded first, so that a game which dies in the handler does not act again.
            stop.ThrowIfCancellationRequested();
            var interrupted = Outcome.Failed("interrupted", "The game stopped during this action. It may or may not have happened.");
            await log.RecordAsync(action.OperationId, interrupted.ToString());
            stop.ThrowIfCancellationRequested();
            string outcome;
            try
            {
                outcome = (await handler(action)).ToString();
            }
            catch (Exception error)
            {
                onError(error);
                outcome = Outcome.Failed("handler_error", "The game failed during this action.").ToString();
            }
            await log.RecordAsync(action.OperationId, outcome);
            return outcome;
        }
    }
}
