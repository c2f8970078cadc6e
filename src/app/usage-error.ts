/** An invalid argument or input file. The CLI exits with status 2. */
export class UsageError extends Error {
  override name = "UsageError";
}
