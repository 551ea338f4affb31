// Package redisconn connects to Redis by the REDIS_* settings, for every package
// that uses it: one server, a master that Sentinels name, or a Cluster.
package redisconn

import (
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
)

// ConnectTimeout limits one dial, with its TLS handshake.
const ConnectTimeout = 2 * time.Second

const (
	keyHost           = "REDIS_HOST"
	keyPort           = "REDIS_PORT"
	keySentinelAddrs  = "REDIS_SENTINEL_ADDRS"
	keySentinelMaster = "REDIS_SENTINEL_MASTER"
	keyClusterAddrs   = "REDIS_CLUSTER_ADDRS"
)

// EnvVars returns the environment variables that show an intent to use Redis.
func EnvVars() []string {
	return []string{keyHost, keyPort, "REDIS_PASSWORD", keySentinelAddrs, keySentinelMaster, keyClusterAddrs}
}

// Settings say where Redis is and how to log in. They are safe for concurrent use.
type Settings struct {
	options redis.UniversalOptions
}

// Read reads the REDIS_* settings and the TLS files that they name, and leaves
// each fault in r. Log hears of renewed files that do not load.
func Read(r *config.Reader, log *zap.Logger) *Settings {
	s := &Settings{redis.UniversalOptions{
		DB: r.Int("REDIS_DB", 0, 0, math.MaxInt),

		ContextTimeoutEnabled: true,
		DialTimeout:           ConnectTimeout,
		DialerRetries:         1,  // attempts, despite its name
		MaxRetries:            -1, // none: a command whose answer was lost may have run

		// Nothing here needs RESP3's push messages, nor the commands that set them up.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}}
	s.options.Username, s.options.Password = readLogin(r, "REDIS_USER", "REDIS_PASSWORD")
	s.options.SentinelUsername, s.options.SentinelPassword = readLogin(r, "REDIS_SENTINEL_USER", "REDIS_SENTINEL_PASSWORD")
	s.readServers(r)
	s.options.Dialer = quietDialer(readTLS(r, log))
	return s
}

func readLogin(r *config.Reader, userKey, passwordKey string) (user, password string) {
	user, password = r.String(userKey, ""), r.Secret(passwordKey)
	if user != "" && password == "" {
		r.Fail(passwordKey, "must be set when "+userKey+" is")
	}
	return user, password
}

func (s *Settings) readServers(r *config.Reader) {
	o := &s.options
	sentinels, nodes := readAddresses(r, keySentinelAddrs), readAddresses(r, keyClusterAddrs)
	o.MasterName = r.String(keySentinelMaster, "")
	if (o.MasterName == "") != (len(sentinels) == 0) {
		r.Fail(keySentinelAddrs, "and "+keySentinelMaster+" must be set together")
	}
	switch {
	case len(sentinels) > 0 && len(nodes) > 0:
		r.Fail(keyClusterAddrs, "cannot be set with "+keySentinelAddrs)
	case len(sentinels) > 0:
		o.Addrs = sentinels
	case len(nodes) > 0:
		o.Addrs, o.IsClusterMode = nodes, true
		if o.DB != 0 {
			r.Fail("REDIS_DB", "must be 0 in a Redis Cluster")
		}
	default:
		host := strings.Trim(r.String(keyHost, "localhost"), "[]")
		if !isHost(host) {
			r.Fail(keyHost, "must be one host name or IP address, with no scheme or port")
		}
		o.Addrs = []string{net.JoinHostPort(host, strconv.Itoa(r.Int(keyPort, 6379, 1, math.MaxUint16)))}
	}
}

func readAddresses(r *config.Reader, key string) []string {
	addresses := r.List(key)
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address) // both are empty if it fails
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !isHost(host) {
			r.Fail(key, "must be a comma list of host:port")
			break
		}
	}
	return addresses
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && !strings.ContainsAny(host, ":/@, ")
}

// Address names the configured servers, for the log.
func (s *Settings) Address() string { return strings.Join(s.options.Addrs, ",") }

// NewClient returns a client with its own connections, which it opens as it
// needs them. The caller closes it. Send a command that must not run twice
// through [Do] or a [Script].
func (s *Settings) NewClient() redis.UniversalClient {
	options := s.options
	if !options.IsClusterMode {
		return redis.NewUniversalClient(&options)
	}
	cluster := options.Cluster()
	cluster.DisableRoutingPolicies = true // they serve commands with many keys, and need the right to run COMMAND
	return redis.NewClusterClient(cluster)
}
