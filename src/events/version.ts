/** The package's version. A test checks it against package.json's. */
export const HOLDPOINT_VERSION = "0.1.0";
