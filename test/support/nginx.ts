import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, startProcess, tempDir } from "./processes.js";
import { tool } from "./tools.js";

/** A real nginx whose one server includes `home/target/*.conf`, and the hooks by which an agent manages it. */
export async function startNginx() {
  const [home, port, nginx] = [tempDir("nginx"), await freePort(), tool("nginx")];
  mkdirSync(join(home, "target"));
  const temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${home};`);
  const config = (directory: string, pid: string) =>
    `pid ${pid}; events {} http { access_log off; ${temporaries.join(" ")}
      server { listen 127.0.0.1:${port}; include ${directory}/*.conf; } }`;
  writeFileSync(join(home, "nginx.conf"), config(join(home, "target"), "nginx.pid"));
  writeFileSync(join(home, "staged.conf"), config(join(home, "state/staged"), "staged.pid"));
  const args = (file: string) => ["-p", home, "-e", "stderr", "-c", file];
  const child = startProcess(nginx, [...args("nginx.conf"), "-g", `daemon off; user ${process.env.USER ?? "root"};`]);
  const url = `http://127.0.0.1:${port}/`;
  const answer = async () => {
    const response = await fetch(url, { headers: { connection: "close" } });
    return `${response.status} ${await response.text()}`;
  };
  await child.until(answer, "nginx");
  return {
    home,
    answer,
    hooks: {
      validate: `${nginx} -t ${args("staged.conf").join(" ")}`,
      reload: `echo >> ${home}/reloads; ${nginx} -s reload ${args("nginx.conf").join(" ")}`,
      probe: url,
    },
    stop: () => child.stop("SIGKILL"),
  };
}
