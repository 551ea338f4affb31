package zero

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/clientip"
	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/window"
	"github.com/zero/zero/middleware"
)

// protection is what the settings put between the network and the handlers.
// Each func, and tls, is nil when its feature is off.
type protection struct {
	admit        []middleware.Func // CORS, then load shedding, then the rate limit
	authenticate func(http.Handler) http.Handler
	authorize    func(http.Handler) http.Handler
	tls          *tls.Config
	allowsOrigin func(origin string) bool
	// checkReady fails until the keys that sign tokens have been fetched once.
	checkReady func(context.Context) error

	trustedProxies   clientip.TrustedProxies
	stopFetchingKeys func()
}

// newProtection reports invalid settings to r. The result must not serve if r has any,
// and must be closed either way. store may be nil.
func newProtection(r *setting.Reader, log *zap.Logger, store window.Store) *protection {
	p := &protection{}
	s := &protectionSettings{Reader: r, log: log}
	mode := s.authMode()
	s.authentication(p, mode)
	p.authorize = s.roles(mode)
	p.trustedProxies = s.trustedProxies("TRUSTED_PROXIES")
	cors, allowsOrigin := s.cors()
	p.admit, p.allowsOrigin = []middleware.Func{cors, s.shedding(), s.rateLimit(store, p.trustedProxies)}, allowsOrigin
	p.tls = s.tls()
	if r.Err() == nil {
		for _, write := range s.pendingLogs {
			write()
		}
	}
	return p
}

// clientIP believes X-Forwarded-For only from TRUSTED_PROXIES.
func (p *protection) clientIP(r *http.Request) netip.Addr { return p.trustedProxies.ClientIP(r) }

func (p *protection) close() {
	if p.stopFetchingKeys != nil {
		p.stopFetchingKeys()
	}
}

// protectionSettings has a method for each feature, which reads all of that
// feature's variables whether or not it is on.
type protectionSettings struct {
	*setting.Reader
	log         *zap.Logger
	pendingLogs []func() // logged only if every setting is valid
}

func (s *protectionSettings) logIfValid(message string, fields ...zap.Field) {
	s.pendingLogs = append(s.pendingLogs, func() { s.log.Info(message, fields...) })
}

// reportConfigError reports a constructor's error, if any, under the variable
// that keys gives for its field.
func (s *protectionSettings) reportConfigError(err error, keys map[string]string) {
	if configErr, ok := errors.AsType[*middleware.ConfigError](err); ok {
		s.Fail(keys[configErr.Field], configErr.Problem)
	}
}
