const TRANSIENT_STATUSES = [408, 502, 503, 504];
const TRANSIENT_CODES = ["unreachable", "runtime_capacity", "store_unavailable", "shutting_down"];

/** The service refused a request, or could not be reached. */
export class GameAgentError extends Error {
  override name = "GameAgentError";

  constructor(
    /** The service's error code, such as "quota_exceeded", or "unreachable". */
    readonly code: string,
    message: string,
    /** The HTTP status of a refusal, and otherwise 0. */
    readonly status = 0,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

export function isTransient(error: unknown): error is GameAgentError {
  return (
    error instanceof GameAgentError &&
    (TRANSIENT_STATUSES.includes(error.status) || TRANSIENT_CODES.includes(error.code))
  );
}

/** Tries again after transient errors, for as long as `mayRetry` agrees. */
export async function retry<T>(
  attempt: () => Promise<T>,
  mayRetry: (failures: number, error: GameAgentError) => boolean,
  signal?: AbortSignal,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isTransient(error) || !mayRetry(failures, error)) throw error;
    }
    await pause(failures, signal);
  }
}

export function pause(failures: number, signal?: AbortSignal): Promise<void> {
  const milliseconds = Math.min(125 * 2 ** failures, 5000) * (0.75 + Math.random() / 2);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    }
  });
}
