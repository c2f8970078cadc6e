import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { findFreePort } from "../../src/app/local-cluster.js";

/** `reset` closes connections and refuses new ones. `stall` buffers every byte until the partition heals. */
export type PartitionMode = "reset" | "stall";

interface ProxyLink {
  endpoints: string[];
  server: Server;
  sockets: Set<Socket>;
  bufferedWrites: (() => void)[];
}

/** A loopback TCP proxy for each pair of processes, so that any process can be partitioned from the rest. */
export class FaultProxies {
  /** Called with the bytes that a stall buffers. */
  onBuffered: ((bytes: Buffer) => void) | undefined;
  private readonly links: ProxyLink[] = [];
  private readonly partitions = new Map<string, PartitionMode>();

  /** The port by which `from` reaches `to`, which listens on `port`. */
  readonly createProxy = async (from: string, to: string, port: number): Promise<number> => {
    const link: ProxyLink = {
      endpoints: [from, to],
      server: createServer({ noDelay: true }),
      sockets: new Set(),
      bufferedWrites: [],
    };
    link.server.on("connection", (downstream) => this.acceptConnection(link, downstream, port));
    this.links.push(link);

    const proxyPort = await findFreePort();
    await once(link.server.listen(proxyPort, "127.0.0.1"), "listening");
    return proxyPort;
  };

  /** Servers gossip their addresses and would bypass the proxies, so these flags advertise one that refuses connections. */
  async createAdvertiseFlags(): Promise<string[]> {
    this.partition("nowhere", "reset");
    return ["--cluster_advertise", `127.0.0.1:${await this.createProxy("nowhere", "nowhere", 0)}`];
  }

  partition(name: string, mode: PartitionMode): void {
    this.partitions.set(name, mode);
    for (const link of this.links)
      if (this.isPartitioned(link, "reset")) for (const socket of link.sockets) socket.destroy();
  }

  heal(name: string): void {
    this.partitions.delete(name);
    for (const link of this.links)
      if (!this.isPartitioned(link, "stall")) for (const write of link.bufferedWrites.splice(0)) write();
  }

  close(): void {
    for (const { server, sockets } of this.links) {
      server.close();
      for (const socket of sockets) socket.destroy();
    }
  }

  private isPartitioned({ endpoints }: ProxyLink, mode: PartitionMode): boolean {
    return endpoints.some((name) => this.partitions.get(name) === mode);
  }

  private acceptConnection(link: ProxyLink, downstream: Socket, port: number): void {
    if (this.isPartitioned(link, "reset")) return void downstream.destroy();

    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    this.forwardData(link, downstream, upstream);
    this.forwardData(link, upstream, downstream);
  }

  private forwardData(link: ProxyLink, from: Socket, to: Socket): void {
    const send = (write: () => void) => (this.isPartitioned(link, "stall") ? link.bufferedWrites.push(write) : write());
    link.sockets.add(from);

    from.on("error", () => {});
    from.on("data", (bytes: Buffer) => {
      if (this.isPartitioned(link, "stall")) this.onBuffered?.(bytes);
      send(() => to.write(bytes));
    });
    from.on("close", () => {
      link.sockets.delete(from);
      send(() => to.end());
    });
  }
}
