import { connect } from "node:net";
import { createInterface } from "node:readline";

import { drive } from "./driver.mjs";

const socket = connect({ host: "127.0.0.1", port: process.env.OGA_TEST_PORT, noDelay: true });
createInterface({ input: socket })
  .on(
    "line",
    drive((line) => socket.write(line)),
  )
  .on("close", () => process.exit());
