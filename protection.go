package zero

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/certs"
	"github.com/zero/zero/internal/redact"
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

	stopFetchingKeys func()
}

// newProtection reports faults to r. The result must not serve if r has any,
// and must be closed either way. store may be nil.
func newProtection(r *setting.Reader, log *zap.Logger, store window.Store) *protection {
	p := &protection{}
	s := &protectionSettings{Reader: r, log: log}
	mode := s.authMode()
	p.authenticate, p.stopFetchingKeys = s.authentication(mode)
	p.authorize = s.roles(mode)
	cors, allowsOrigin := s.cors()
	p.admit, p.allowsOrigin = []middleware.Func{cors, s.shedding(), s.rateLimit(store)}, allowsOrigin
	p.tls = s.tls()
	if r.Err() == nil {
		for _, announce := range s.announcements {
			announce()
		}
	}
	return p
}

func (p *protection) close() {
	if p.stopFetchingKeys != nil {
		p.stopFetchingKeys()
	}
}

// protectionSettings has a method for each feature, which reads all of that
// feature's keys whether or not it is on.
type protectionSettings struct {
	*setting.Reader
	log           *zap.Logger
	announcements []func() // held back, so that a start-up that fails claims nothing
}

func (s *protectionSettings) announce(message string, fields ...zap.Field) {
	s.announcements = append(s.announcements, func() { s.log.Info(message, fields...) })
}

// blame reports a constructor's error, if any, under the key that keys gives for its field.
func (s *protectionSettings) blame(err error, keys map[string]string) {
	if fault, ok := errors.AsType[*middleware.ConfigError](err); ok {
		s.Fail(keys[fault.Field], fault.Problem)
	}
}

const (
	authBasic  = "Basic"
	authAPIKey = "APIKey"
	authOAuth  = "OAuth"
	authNone   = "none"
)

func (s *protectionSettings) authMode() string {
	return s.Choice("AUTH_MODE", "", authBasic, authAPIKey, authOAuth, authNone)
}

func (s *protectionSettings) authentication(mode string) (authenticate middleware.Func, stop func()) {
	users, apiKeys := s.Secret("AUTH_KEYS"), s.Secret("AUTH_API_KEYS")
	tokens := middleware.JWTConfig{
		JWKSURL:         strings.TrimSpace(s.Secret("AUTH_JWKS_URL")),
		RefreshInterval: s.Seconds("AUTH_REFRESH_INTERVAL", middleware.DefaultRefreshInterval, time.Second),
		Audience:        s.String("OAUTH_AUDIENCE", ""),
		Issuer:          s.String("OAUTH_ISSUER", ""),
		OnFetchError: func(err error) {
			s.log.Error("cannot fetch the keys of AUTH_JWKS_URL; any fetched before stay in use", zap.Error(err))
		},
	}
	var err error
	switch mode {
	case authBasic:
		if credentials, ok := s.basicCredentials(users); ok {
			authenticate, err = middleware.Basic(credentials...)
		}
		s.announce("Basic authentication is on")
	case authAPIKey:
		authenticate, err = middleware.APIKey(strings.Split(apiKeys, ",")...)
		s.announce("API key authentication is on")
	case authOAuth:
		authenticate, stop, err = middleware.JWT(tokens)
		s.announce("JWT authentication is on", zap.String("keys", redact.URL(tokens.JWKSURL)), zap.String("audience", tokens.Audience))
	default:
		for _, stray := range [][2]string{
			{"AUTH_KEYS", users}, {"AUTH_API_KEYS", apiKeys}, {"AUTH_JWKS_URL", tokens.JWKSURL},
			{"OAUTH_AUDIENCE", tokens.Audience}, {"OAUTH_ISSUER", tokens.Issuer},
		} {
			if mode != authNone && stray[1] != "" {
				s.Fail(stray[0], "is set, but guards nothing until AUTH_MODE is Basic, APIKey or OAuth")
			}
		}
		s.announce("authentication is off")
	}
	s.blame(err, map[string]string{
		"credentials": "AUTH_KEYS", "keys": "AUTH_API_KEYS",
		"JWKSURL": "AUTH_JWKS_URL", "Audience": "OAUTH_AUDIENCE", "RefreshInterval": "AUTH_REFRESH_INTERVAL",
	})
	return authenticate, stop
}

func (s *protectionSettings) basicCredentials(list string) (credentials []string, ok bool) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		credential, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(item, "="))
		if err != nil {
			s.Fail("AUTH_KEYS", fmt.Sprintf("must be a comma list of base64 user:password, and item %d is not base64", len(credentials)+1))
			return nil, false
		}
		credentials = append(credentials, string(credential))
	}
	return credentials, true
}

func (s *protectionSettings) roles(mode string) middleware.Func {
	const key = "RBAC_CONFIG"
	text := s.String(key, "")
	if text == "" {
		return nil
	}
	if mode != authOAuth {
		s.Fail(key, "needs AUTH_MODE=OAuth, since roles come from a token")
	}
	if strings.HasPrefix(text, "{") {
		text = "[" + text + "]"
	}
	var rules []middleware.Rule
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&rules)
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		s.Fail(key, `must be JSON: one or a list of {"permissions":["ADMIN"],"endpoint":"/admin/*","methods":["GET"],"exempt":false}, with no other field`)
		return nil
	}
	authorize, err := middleware.Roles(rules...)
	s.blame(err, map[string]string{"rules": key})
	s.announce("role checks are on", zap.Int("rules", len(rules)))
	return authorize
}

func (s *protectionSettings) cors() (cors middleware.Func, allows func(origin string) bool) {
	config := middleware.CORSConfig{
		Origins:          s.List("CORS_ALLOWED_ORIGINS"),
		Methods:          s.List("CORS_ALLOWED_METHODS"),
		Headers:          s.List("CORS_ALLOWED_HEADERS"),
		AllowCredentials: s.Bool("CORS_ALLOW_CREDENTIALS", false),
	}
	if config.Origins == nil {
		return nil, nil
	}
	cors, err := middleware.CORS(config)
	s.blame(err, map[string]string{"Origins": "CORS_ALLOWED_ORIGINS", "Methods": "CORS_ALLOWED_METHODS", "Headers": "CORS_ALLOWED_HEADERS"})
	s.announce("CORS is on", zap.Strings("origins", config.Origins))
	return cors, config.Allows
}

func (s *protectionSettings) shedding() middleware.Func {
	const key = "INBOUND_MAX_CONCURRENT"
	most := s.Int(key, 0, 0, setting.Unbounded)
	if most == 0 {
		return nil
	}
	shed, err := middleware.Shed(most)
	s.blame(err, map[string]string{"maxConcurrent": key})
	s.announce("load shedding is on", zap.Int("max_concurrent", most))
	return shed
}

func (s *protectionSettings) rateLimit(store window.Store) middleware.Func {
	const defaultMax, defaultWindow = 100, time.Minute
	enabled := s.Bool("RATE_LIMIT_ENABLE", false)
	config := middleware.RateLimitConfig{
		Name:           "inbound",
		Max:            s.Int("RATE_LIMIT_MAX", defaultMax, 1, setting.Unbounded),
		Window:         s.Seconds("RATE_LIMIT_WINDOW", defaultWindow, time.Second),
		Header:         s.rateLimitHeader(),
		TrustedProxies: s.networks("RATE_LIMIT_TRUSTED_PROXIES"),
	}
	storeName := s.Choice("RATE_LIMIT_STORE", "memory", "memory", "redis")
	if !enabled {
		if config.Max != defaultMax || config.Window != defaultWindow || config.Header != "" {
			s.announce("the rate limit is configured but off: RATE_LIMIT_ENABLE=true turns it on")
		}
		return nil
	}
	if storeName == "redis" {
		if config.Store = store; store == nil {
			s.Fail("RATE_LIMIT_STORE", "is redis, which needs zero.New(zero.WithStore(redisstore.New()))")
		}
	}
	limit, err := middleware.RateLimit(config)
	s.blame(err, map[string]string{
		"Max": "RATE_LIMIT_MAX", "Window": "RATE_LIMIT_WINDOW", "Header": "RATE_LIMIT_KEY", "TrustedProxies": "RATE_LIMIT_TRUSTED_PROXIES",
	})
	s.announce("the rate limit is on", zap.Int("max", config.Max), zap.Stringer("window", config.Window), zap.String("store", storeName))
	return limit
}

// rateLimitHeader returns "" if clients are told apart by address.
func (s *protectionSettings) rateLimitHeader() string {
	const key = "RATE_LIMIT_KEY"
	text := s.String(key, "ip")
	kind, name, _ := strings.Cut(text, ":")
	if name = strings.TrimSpace(name); strings.EqualFold(kind, "header") && name != "" {
		return name
	}
	if !strings.EqualFold(text, "ip") {
		s.Fail(key, "must be ip or header:Name")
	}
	return ""
}

func (s *protectionSettings) networks(key string) (networks []netip.Prefix) {
	for i, item := range s.List(key) {
		if address, err := netip.ParseAddr(item); err == nil {
			networks = append(networks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if network, err := netip.ParsePrefix(item); err == nil {
			networks = append(networks, network)
		} else {
			s.Fail(key, fmt.Sprintf("must list IP addresses or networks like 10.0.0.0/8, and item %d is neither", i+1))
		}
	}
	return networks
}

func (s *protectionSettings) tls() *tls.Config {
	const certKey, keyKey = "TLS_CERT_FILE", "TLS_KEY_FILE"
	certFile, keyFile := s.String(certKey, ""), s.String(keyKey, "")
	switch {
	case certFile == "" && keyFile == "":
		return nil
	case certFile == "":
		s.Fail(certKey, "must be set when "+keyKey+" is")
		return nil
	case keyFile == "":
		s.Fail(keyKey, "must be set when "+certKey+" is")
		return nil
	}
	pair, err := certs.Watch(
		func() (*tls.Certificate, error) { return certs.LoadPair(certFile, keyFile) },
		func(err error) {
			s.log.Warn("cannot load the renewed TLS certificate; the last good one stays in use", zap.Error(err))
		},
		certFile, keyFile)
	if err != nil {
		key := certKey
		if errors.Is(err, certs.ErrKeyFile) {
			key = keyKey
		}
		s.Fail(key, "is unusable: "+err.Error())
		return nil
	}
	s.announce("TLS is on", zap.String("certificate", certFile))
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Get(), nil },
	}
}
