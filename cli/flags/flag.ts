import { Option } from "commander";

/** A commander option that knows the type of its value. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- FlagSet reads it
export class Flag<Value> extends Option {
  declare readonly value: Value;
}

/** Flags, each under the name that its value has in a request. `Invocation.read` turns a set into that request. */
export type FlagSet<Request = Record<string, unknown>> = { readonly [Key in keyof Request]: Flag<Request[Key]> };

export const toggle = (flags: string, description: string) => new Flag<boolean | undefined>(flags, description);

export const text = (flags: string, description: string) => new Flag<string | undefined>(flags, description);

export const textOr = (fallback: string, flags: string, description: string) =>
  new Flag<string>(flags, description).default(fallback);

export const required = (flags: string, description: string) =>
  new Flag<string>(flags, description).makeOptionMandatory();

export const choice = <const Value extends string>(flags: string, description: string, choices: readonly Value[]) =>
  new Flag<Value | undefined>(flags, description).choices(choices);

export const repeated = (flags: string, description: string) =>
  new Flag<string[] | undefined>(flags, `${description} (repeatable)`).argParser(
    (value, earlier: string[] | undefined) => [...(earlier ?? []), value],
  );
