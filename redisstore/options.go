package redisstore

import (
	"crypto/tls"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/zero/zero/internal/setting"
)

func readOptions(r *setting.Reader) redis.Options {
	host := strings.Trim(r.String("REDIS_HOST", "localhost"), "[]")
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/@, ") {
		r.Fail("REDIS_HOST", "must be one host name or IP address, with no scheme or port")
	}
	options := redis.Options{
		Addr:     net.JoinHostPort(host, strconv.Itoa(r.Int("REDIS_PORT", 6379, 1, math.MaxUint16))),
		Username: r.String("REDIS_USER", ""),
		Password: r.Secret("REDIS_PASSWORD"),
		DB:       r.Int("REDIS_DB", 0, 0, setting.Unbounded),

		ContextTimeoutEnabled: true,
		DialTimeout:           connectTimeout,
		DialerRetries:         1,  // attempts, despite its name
		MaxRetries:            -1, // none: a repeat could count one call twice

		// One script needs none of RESP3's push messages, nor the commands that set them up.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if options.Username != "" && options.Password == "" {
		r.Fail("REDIS_PASSWORD", "must be set when REDIS_USER is")
	}
	if r.Bool("REDIS_TLS_ENABLED", false) {
		options.TLSConfig = &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	}
	options.Dialer = quietDialer(options)
	return options
}
