/** Mirage's failures as the classes that Mastra's tools look for. */

import {
  DirectoryNotEmptyError,
  DirectoryNotFoundError,
  FileExistsError,
  FileNotFoundError,
  IsDirectoryError,
  NotDirectoryError,
  PermissionError,
} from "@mastra/core/workspace";

import { MirageError } from "../../errors.js";

/** What a call expects to find at its path. */
type Expected = "file" | "directory";

function translate(error: MirageError, path: string, expected: Expected): Error {
  switch (error.code) {
    case "ENOENT":
      return expected === "file" ? new FileNotFoundError(path) : new DirectoryNotFoundError(path);
    case "EEXIST":
      return new FileExistsError(path);
    case "EISDIR":
      return new IsDirectoryError(path);
    case "ENOTDIR":
      return new NotDirectoryError(path);
    case "ENOTEMPTY":
      return new DirectoryNotEmptyError(path);
    case "EROFS":
      return new PermissionError(path, "write (it is read-only)");
    case "EACCES":
      return new PermissionError(path, `access (${error.message})`);
    default:
      return error;
  }
}

export async function withMastraErrors<T>(
  path: string,
  expected: Expected,
  operation: () => Promise<T>,
): Promise<T> {
  try {
    return await operation();
  } catch (error) {
    throw error instanceof MirageError ? translate(error, path, expected) : error;
  }
}
