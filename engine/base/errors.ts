/** What went wrong, in the terms of the command line's exit codes. */
export const EXIT_CODES = { unavailable: 1, input: 2, refused: 3, failed: 4 } as const;
export type ErrorKind = keyof typeof EXIT_CODES;

export interface ErrorDetails {
  /** The command, or the action, to take next. */
  next?: string;
  cause?: unknown;
}

/** An expected failure. Its message is a sentence for a person; `kind` and `code` are for programs. */
export class HashrollError extends Error {
  override readonly name = "HashrollError";
  readonly next: string | undefined;

  constructor(
    readonly kind: ErrorKind,
    readonly code: string,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, { cause: details.cause });
    this.next = details.next;
  }
}

const ofKind = (kind: ErrorKind) => (code: string, message: string, details?: ErrorDetails) =>
  new HashrollError(kind, code, message, details);

/** Something could not be reached or finished. */
export const unavailable = ofKind("unavailable");
/** The caller's arguments or files are wrong. */
export const badInput = ofKind("input");
/** The request is well formed, but unsafe or impossible in the record's present state. */
export const refused = ofKind("refused");
/** The candidate failed and was rolled back. */
export const failed = ofKind("failed");

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** For `.catch`: an expected failure gives undefined, and a bug is still thrown. */
export function ignoreExpected(error: unknown): undefined {
  if (!(error instanceof HashrollError)) throw error;
}

/** What `attempt` returns, or undefined if it fails in an expected way. */
export function tryTo<Value>(attempt: () => Value): Value | undefined {
  try {
    return attempt();
  } catch (error) {
    return ignoreExpected(error);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A parser follows its message with an excerpt of the input, which this leaves out. */
export const firstLineOf = (error: unknown) => messageOf(error).split("\n", 1).join();
