//go:build !linux && !darwin

package zero

import "net"

func limitUnsent(net.Conn) {}
