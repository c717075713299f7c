"""A TCP proxy in front of each broker, whose connections can be cut."""

import asyncio
import threading

import uvloop

# Brokers listen on 127.0.0.1 and advertise this address, with the same ports, so no client can go round the proxy.
HOST = "127.0.0.2"


class End(asyncio.Protocol):
    """One socket of a proxied connection."""

    def __init__(self, other=None):
        self.other = other
        self.deaf = False

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        if not self.other.deaf and not self.other.transport.is_closing():
            self.other.transport.write(data)

    def connection_lost(self, error):
        if self.other:
            self.other.transport.close()


class ClientEnd(End):
    def __init__(self, port, wires):
        super().__init__()
        self._port = port
        self._wires = wires
        self._early = b""

    def connection_made(self, transport):
        super().connection_made(transport)
        self._wires.clients.append(self)
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        try:
            _, self.other = await asyncio.get_running_loop().create_connection(
                lambda: End(self), "127.0.0.1", self._port
            )
        except OSError:
            self.transport.abort()
            return
        self.data_received(self._early)
        if self.transport.is_closing():
            self.other.transport.close()

    def data_received(self, data):
        if not self._wires.let_through(data):
            self.transport.abort()
        elif self.other:
            super().data_received(data)
        else:
            self._early += data

    def connection_lost(self, error):
        self._wires.clients.remove(self)
        super().connection_lost(error)


class Wires:
    def __init__(self, brokers):
        self._ports = [int(broker.rpartition(":")[2]) for broker in brokers.split(",")]
        self.address = ",".join(f"{HOST}:{port}" for port in self._ports)
        self.clients = []
        self.severed = False
        self._last_straw = None
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._listen())

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self):
        self._servers = [
            await self._loop.create_server(lambda port=port: ClientEnd(port, self), HOST, port) for port in self._ports
        ]

    def sever_at(self, api_key):
        """Lets nothing through from the next request of that kind on, until `mend`."""
        self._last_straw = api_key.to_bytes(2)

    def mend(self):
        self._last_straw = None
        self.severed = False

    def let_through(self, data):
        is_whole_request = int.from_bytes(data[:4]) == len(data) - 4
        if is_whole_request and data[4:6] == self._last_straw:
            self.severed = True
        return not self.severed

    def cut(self, share, chance, after=0):
        """Resets a share of the connections. For `after` seconds first, their requests arrive but their replies do
        not, so a client cannot know what became of a commit."""

        async def cut():
            for client in self.clients:
                if chance.random() < share:
                    client.deaf = True
                    self._loop.call_later(after, client.transport.abort)

        self._await(cut())
