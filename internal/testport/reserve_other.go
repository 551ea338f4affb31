//go:build !linux

package testport

import "net"

// Reserve only picks a free port: outside Linux, a server could not bind one that is held.
func Reserve() (port int, release func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {}, listener.Close()
}
