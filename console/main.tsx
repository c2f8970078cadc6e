import { render } from "preact";
import { App } from "./app.js";
import { startCellSync } from "./state/connection.js";
import { restoreSession } from "./state/session.js";
import { listenForStopKey } from "./state/stop-request.js";

listenForStopKey();
startCellSync();
void restoreSession();
render(<App />, document.getElementById("app") as HTMLElement);
