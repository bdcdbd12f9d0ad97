package scope

import (
	"net"
	"sync"
)

// FreeAddress finds a port on loopback that nothing listens on.
func FreeAddress(t T) string {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Check(t, err)
		Check(t, listener.Close())
		address := listener.Addr().String()
		_, taken := handedOut.LoadOrStore(address, true)
		if !taken {
			return address
		}
	}
}

// handedOut keeps two tests from getting the same port before either listens on it.
var handedOut sync.Map
