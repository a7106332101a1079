/** The server refused a command, or gave no answer. The message never holds a password. */
export class HotkvdError extends Error {
  override name = "HotkvdError";
}

/** The server could not decide. */
export class Unavailable extends HotkvdError {
  override name = "Unavailable";
  /** The call had been sent, so the server may have applied it, or may still do so. */
  readonly mayBeApplied: boolean;

  constructor(message: string, mayBeApplied = false) {
    super(message);
    this.mayBeApplied = mayBeApplied;
  }
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A host with several addresses fails with an AggregateError, which has no message of its own.
  return error instanceof AggregateError ? messageOf(error.errors[0]) : error.message;
}

export function isNotFound(error: unknown): boolean {
  return error instanceof HotkvdError && error.message.startsWith("ERR limiter not found");
}
