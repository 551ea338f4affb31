package middleware

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/clientip"
	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/window"
)

// A RateLimitStore counts requests for all replicas of an app, as a
// redisstore.Store does. Its one method is the Take of zero.Store.
type RateLimitStore = window.Store

// ipv6SiteBits is the smallest network that one subscriber gets, who can use any address in it.
const ipv6SiteBits = 64

// RateLimitConfig says how many requests each client may make.
type RateLimitConfig struct {
	// Max requests are admitted in each Window, which begins at a client's
	// first request. Both are required.
	Max    int
	Window time.Duration
	// Header, if set, names the header that tells clients apart. Without it a
	// client is its IPv4 address or IPv6 /64. Clients can invent values, so use
	// a header that a gateway sets or authentication checks.
	Header string
	// TrustedProxies lists the networks whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Store, if set, gives all replicas one quota: an open *redisstore.Store.
	// Name, which is then required, keeps this limit apart from others in it.
	Store RateLimitStore
	Name  string
}

// RateLimit answers 429, with Retry-After, to a client past its limit. It takes
// at most 6 MiB however many clients there are: past about 200,000 in one
// window, it forgets those with the fewest requests.
func RateLimit(config RateLimitConfig) (Func, error) {
	switch {
	case config.Max < 1:
		return nil, invalid("Max", "must be 1 or more")
	case config.Window < time.Millisecond:
		return nil, invalid("Window", "must be a millisecond or more")
	case config.Header != "" && !httpguts.ValidHeaderFieldName(config.Header):
		return nil, invalid("Header", "must name one header")
	case config.Store != nil && config.Name == "":
		return nil, invalid("Name", "must be set when Store is")
	}
	if err := clientip.TrustedProxies(config.TrustedProxies).Validate(); err != nil {
		return nil, invalid("TrustedProxies", "%v", err)
	}
	config.Header = http.CanonicalHeaderKey(config.Header)
	config.TrustedProxies = slices.Clone(config.TrustedProxies)
	limiter := window.New(config.Name, config.Max, config.Window, config.Store)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			if config.Store != nil {
				ctx = context.WithoutCancel(ctx) // or hanging up early would avoid the shared count
			}
			if ok, left := limiter.Take(ctx, config.clientKey(r)); !ok {
				httperror.SetRetryAfter(w, left)
				httperror.Write(w, r, http.StatusTooManyRequests, "")
				return
			}
			next.ServeHTTP(w, r)
		})
	}, nil
}

// clientKey names r's client. Its first byte gives its kind, so that no header can
// spend an address's quota.
func (c *RateLimitConfig) clientKey(r *http.Request) string {
	if c.Header != "" {
		if value := strings.TrimSpace(r.Header.Get(c.Header)); value != "" {
			return "h" + value
		}
	}
	address := clientip.TrustedProxies(c.TrustedProxies).ClientIP(r)
	if address.Is6() {
		address = netip.PrefixFrom(address, ipv6SiteBits).Masked().Addr()
	}
	bytes := address.As16()
	return "a" + string(bytes[:])
}
