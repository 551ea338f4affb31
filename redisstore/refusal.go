package redisstore

import (
	"crypto/tls"
	"errors"
	"regexp"
)

// refusals are the answers that only a change of settings, here or in Redis,
// can mend. Any other, such as LOADING, READONLY or a proxy's own, may pass.
// Most have no code but ERR, so they are known by their text.
var refusals = []struct {
	answer *regexp.Regexp
	advice string
}{
	{
		regexp.MustCompile(`(?i)^(NOAUTH|WRONGPASS|DENIED) |unauthenticated|^ERR (invalid password|(client sent )?AUTH|unknown command .auth)`),
		"REDIS_USER and REDIS_PASSWORD are not what Redis asks for",
	},
	{
		regexp.MustCompile(`^NOPERM |ACL failure in script|The user executing the script`),
		"REDIS_USER needs the right to run EVAL, EVALSHA, INCR, PTTL and PEXPIRE on the keys <APP_NAME>:limit:*, and SELECT for a database other than 0",
	},
	{
		regexp.MustCompile(`(?i)DB index|SELECT is not allowed|unknown command .select`),
		"REDIS_DB names a database that this Redis does not have",
	},
	{
		regexp.MustCompile(`^MOVED `),
		"REDIS_HOST names a node of a Redis Cluster, which holds only some of the keys; name a single Redis, or a proxy",
	},
	{
		regexp.MustCompile(`(?i)unknown (redis )?command|unsupported command`),
		"REDIS_HOST and REDIS_PORT name a server that lacks EVAL, EVALSHA, INCR, PTTL or PEXPIRE, as a Sentinel does",
	},
	{
		regexp.MustCompile(`^redis: (can't parse|invalid reply)`),
		"REDIS_HOST and REDIS_PORT name a server that is not Redis",
	},
	{
		regexp.MustCompile(`remote error: tls: (certificate required|bad certificate|handshake failure|protocol version)`),
		"REDIS_TLS_ENABLED is set, but the server wants a client certificate, or TLS older than 1.2",
	},
}

// settingError returns an error that names the setting to change, or nil if
// waiting may mend err. It never quotes Redis, whose answers can hold the password.
func settingError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server has a certificate that is not trusted for REDIS_HOST: it has expired, is for another name, or is not from one of the system's roots")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("REDIS_TLS_ENABLED is set, but the server does not speak TLS")
	}
	for _, refusal := range refusals {
		if refusal.answer.MatchString(err.Error()) {
			return errors.New(refusal.advice)
		}
	}
	return nil
}
