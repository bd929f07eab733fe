package lab

import (
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// Ports are handed out from below the range that the kernel uses for outgoing connections. Listening on port+portCount
// is the lock on a port: it holds between test processes, and while the server that has the port is being restarted.
const (
	firstPort = 11000
	portCount = 9000
)

// FreePort reserves a loopback port, TCP and UDP, until t ends.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		lock, err := net.Listen("tcp", loopback(port+portCount))
		if err != nil {
			continue
		}
		if !unused(loopback(port)) {
			_ = lock.Close()
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		return port
	}
	t.Fatalf("found no free port on 127.0.0.1")
	return 0
}

// FreeAddr is FreePort as "127.0.0.1:PORT".
func FreeAddr(t T) string {
	t.Helper()
	return loopback(FreePort(t))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func unused(addr string) bool {
	// A child forked meanwhile would keep the sockets open until it has started its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return false
	}
	_ = tcp.Close()
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	_ = udp.Close()
	return true
}
