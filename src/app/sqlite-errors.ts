import { LogUnavailableError } from "../log/log.js";

/** Returns a rejection handler that adds `directory` to SQLite errors and rethrows other errors unchanged. */
export function createSqliteErrorHandler(directory: string) {
  return (error: Error): never => {
    const isSqliteError = [error, error.cause].some((each) => (each as { code?: string })?.code === "ERR_SQLITE_ERROR");
    if (!isSqliteError || error instanceof LogUnavailableError) throw error;
    throw new LogUnavailableError(`The log in ${directory} cannot be used: ${error.message}`, { cause: error });
  };
}
