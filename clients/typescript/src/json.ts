import { isInteger, parse, stringify } from "lossless-json";

/** Integers too large for a number become a bigint, so that a receipt echoes every digit. */
export function parseJson<T>(text: string): T {
  return parse(text, null, (digits) => {
    const number = Number(digits);
    return isInteger(digits) && !Number.isSafeInteger(number) ? BigInt(digits) : number;
  }) as T;
}

export function toJson(value: object): string {
  return stringify(value) as string;
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
