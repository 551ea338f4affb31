package redisconn

import (
	"crypto/tls"
	"errors"
	"regexp"
	"strings"
)

// refusals are the answers that only a change of settings, here or in Redis,
// can fix. Any other, such as LOADING, READONLY or a proxy's own, may pass.
// Most have no code but ERR, so they are known by their text.
var refusals = []struct {
	answer *regexp.Regexp
	advice string
}{
	{
		regexp.MustCompile(`(?i)sentinels .* unreachable: (NOAUTH|WRONGPASS|NOPERM|ERR AUTH)`),
		"REDIS_SENTINEL_USER and REDIS_SENTINEL_PASSWORD are not what the Sentinels ask for",
	},
	{
		regexp.MustCompile(`sentinels .* unreachable: redis: nil(\nredis: nil)*$`),
		"REDIS_SENTINEL_MASTER names a master that no Sentinel knows",
	},
	{
		regexp.MustCompile(`(?i)unknown command .sentinel`),
		"REDIS_SENTINEL_ADDRS names a server that is not a Sentinel",
	},
	{
		regexp.MustCompile(`(?i)cluster support disabled|unknown command .cluster`),
		"REDIS_CLUSTER_ADDRS names a server that is not in a Redis Cluster",
	},
	{
		regexp.MustCompile(`(?i)^(NOAUTH|WRONGPASS|DENIED) |unauthenticated|^ERR (invalid password|(client sent )?AUTH|unknown command .auth)`),
		"REDIS_USER and REDIS_PASSWORD are not what Redis asks for",
	},
	{
		regexp.MustCompile(`^NOPERM |ACL failure in script|The user executing the script`),
		"REDIS_USER needs the right to run {commands} on the keys {keys}, SELECT for a database other than 0, and CLUSTER SLOTS in a Cluster",
	},
	{
		regexp.MustCompile(`(?i)DB index|SELECT is not allowed|unknown command .select`),
		"REDIS_DB names a database that this Redis does not have",
	},
	{
		regexp.MustCompile(`(?i)unknown (redis )?command|unsupported command`),
		"the server at {server} lacks one of {commands}; if it is a Sentinel, set REDIS_SENTINEL_ADDRS and REDIS_SENTINEL_MASTER",
	},
	{
		regexp.MustCompile(`redis: (can't parse|invalid reply)`),
		"the server at {server} is not Redis",
	},
	{
		regexp.MustCompile(`remote error: tls: (certificate required|bad certificate|unknown certificate|handshake failure|protocol version)`),
		"the server wants a client certificate that it trusts, in REDIS_TLS_CERT and REDIS_TLS_KEY, or TLS older than 1.2",
	},
}

// Refusal returns an error that names the setting to change, or nil if waiting
// may fix err. It never quotes Redis, whose answers can hold the password.
// Commands and keys are what the caller needs, as in "GET and SET" and "app:*".
func (s *Settings) Refusal(err error, commands, keys string) error {
	host, server := keyHost, keyHost+" and "+keyPort
	switch {
	case s.options.IsClusterMode:
		host, server = keyClusterAddrs, keyClusterAddrs
	case s.options.MasterName != "":
		host, server = keySentinelAddrs, keySentinelAddrs
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server has a certificate that is not trusted for " + host + ": it has expired, is for another name, or is not from REDIS_TLS_CA_CERT or, without that, one of the system's roots")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("REDIS_TLS_ENABLED is set, but the server does not speak TLS")
	}
	if strings.HasPrefix(err.Error(), "MOVED ") && !s.options.IsClusterMode {
		return errors.New(host + " names a node of a Redis Cluster, which holds only some of the keys; set REDIS_CLUSTER_ADDRS instead")
	}
	for _, refusal := range refusals {
		if refusal.answer.MatchString(err.Error()) {
			return errors.New(strings.NewReplacer("{commands}", commands, "{keys}", keys, "{server}", server).Replace(refusal.advice))
		}
	}
	return nil
}

// quotations are the parts of an error that can repeat a key, a value or a password.
var quotations = regexp.MustCompile(`(?s)(with args beginning|permissions to access|can't parse|invalid reply).*`)

// Redact returns the text of err, fit for the log.
func (s *Settings) Redact(err error) string {
	text := quotations.ReplaceAllString(err.Error(), "$1…")
	for _, password := range []string{s.options.Password, s.options.SentinelPassword} {
		if password != "" {
			text = strings.ReplaceAll(text, password, "…")
		}
	}
	return text
}
