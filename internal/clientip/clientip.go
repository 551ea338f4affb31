// Package clientip finds the address of a request's client behind proxies.
package clientip

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/zero/zero/internal/header"
)

// TrustedProxies lists the networks whose X-Forwarded-For is believed.
type TrustedProxies []netip.Prefix

// Validate refuses a list that trusts everyone. The error continues a sentence
// that the list's name begins.
func (p TrustedProxies) Validate() error {
	if slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Bits() < 1 }) {
		return errors.New("must not cover every address: any client could then choose its own")
	}
	return nil
}

// ClientIP follows X-Forwarded-For back from the peer for as long as trusted
// proxies wrote it; the client may have made up anything further left. It
// returns the zero Addr if the peer has no IP address, as on a Unix socket.
func (p TrustedProxies) ClientIP(r *http.Request) netip.Addr {
	peer := parseAddress(r.RemoteAddr)
	if !p.contains(peer) {
		return peer
	}
	var client netip.Addr
	for item := range header.Items(r.Header, "X-Forwarded-For") {
		// An untrusted or malformed hop voids all that came before it.
		if hop := parseAddress(item); !p.contains(hop) || !client.IsValid() {
			client = hop
		}
	}
	if !client.IsValid() {
		return peer
	}
	return client
}

func (p TrustedProxies) contains(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

// parseAddress takes an address with or without a port. For anything else it
// returns the zero Addr.
func parseAddress(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return address.Unmap().WithZone("")
}
