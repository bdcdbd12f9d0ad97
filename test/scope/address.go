package scope

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// These ports are below those that the kernel gives to connections and to other listeners, one of which could take the port before its use.
const (
	firstPort = 11_000
	lastPort  = 32_767
)

// FreeAddress finds a port on loopback that nothing listens on.
func FreeAddress(t T) string {
	for range lastPort - firstPort {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(lastPort-firstPort))
		if _, isTaken := handedOut.LoadOrStore(address, true); isTaken {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err == nil {
			Check(t, listener.Close())
			return address
		}
	}
	t.Fatalf("no port from %d to %d is free", firstPort, lastPort)
	return ""
}

// handedOut keeps two tests from getting the same port before either listens on it.
var handedOut sync.Map
