//go:build !unix

package tcpio

import "net"

// Wrap returns conn as it is.
func Wrap(conn net.Conn) net.Conn { return conn }
