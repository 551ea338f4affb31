package zero

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/clientip"
	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/window"
	"github.com/zero/zero/middleware"
)

func (s *protectionSettings) cors() (cors middleware.Func, allows func(origin string) bool) {
	config := middleware.CORSConfig{
		Origins:          s.List("CORS_ALLOWED_ORIGINS"),
		Methods:          s.List("CORS_ALLOWED_METHODS"),
		Headers:          s.List("CORS_ALLOWED_HEADERS"),
		ExposedHeaders:   s.List("CORS_EXPOSED_HEADERS"),
		AllowCredentials: s.Bool("CORS_ALLOW_CREDENTIALS", false),
	}
	if config.Origins == nil {
		return nil, nil
	}
	cors, err := middleware.CORS(config)
	s.reportConfigError(err, map[string]string{
		"Origins": "CORS_ALLOWED_ORIGINS", "Methods": "CORS_ALLOWED_METHODS", "Headers": "CORS_ALLOWED_HEADERS", "ExposedHeaders": "CORS_EXPOSED_HEADERS",
	})
	s.logIfValid("CORS is on", zap.Strings("origins", config.Origins))
	return cors, config.Allows
}

func (s *protectionSettings) shedding() middleware.Func {
	const key = "INBOUND_MAX_CONCURRENT"
	limit := s.Int(key, 0, 0, setting.Unbounded)
	if limit == 0 {
		return nil
	}
	shed, err := middleware.Shed(limit)
	s.reportConfigError(err, map[string]string{"maxConcurrent": key})
	s.logIfValid("load shedding is on", zap.Int("max_concurrent", limit))
	return shed
}

func (s *protectionSettings) rateLimit(store window.Store, defaultProxies clientip.TrustedProxies) middleware.Func {
	const defaultMax, defaultWindow = 100, time.Minute
	enabled := s.Bool("RATE_LIMIT_ENABLE", false)
	config := middleware.RateLimitConfig{
		Name:           "inbound",
		Max:            s.Int("RATE_LIMIT_MAX", defaultMax, 1, setting.Unbounded),
		Window:         s.Seconds("RATE_LIMIT_WINDOW", defaultWindow, time.Second),
		Header:         s.rateLimitHeader(),
		TrustedProxies: s.trustedProxies("RATE_LIMIT_TRUSTED_PROXIES"),
	}
	if config.TrustedProxies == nil {
		config.TrustedProxies = defaultProxies
	}
	storeKind := s.Choice("RATE_LIMIT_STORE", "memory", "memory", "redis")
	if !enabled {
		if config.Max != defaultMax || config.Window != defaultWindow || config.Header != "" {
			s.logIfValid("the rate limit is configured but off: RATE_LIMIT_ENABLE=true turns it on")
		}
		return nil
	}
	if storeKind == "redis" {
		config.Store = store
		if store == nil {
			s.Fail("RATE_LIMIT_STORE", "is redis, which needs zero.New(zero.WithStore(redisstore.New()))")
		}
	}
	limit, err := middleware.RateLimit(config)
	s.reportConfigError(err, map[string]string{"Max": "RATE_LIMIT_MAX", "Window": "RATE_LIMIT_WINDOW", "Header": "RATE_LIMIT_KEY"})
	s.logIfValid("the rate limit is on", zap.Int("max", config.Max), zap.Stringer("window", config.Window), zap.String("store", storeKind))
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

func (s *protectionSettings) trustedProxies(key string) (networks clientip.TrustedProxies) {
	for i, item := range s.List(key) {
		if address, err := netip.ParseAddr(item); err == nil {
			networks = append(networks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if network, err := netip.ParsePrefix(item); err == nil {
			networks = append(networks, network)
		} else {
			s.Fail(key, fmt.Sprintf("must list IP addresses or networks like 10.0.0.0/8, and item %d is neither", i+1))
		}
	}
	if err := networks.Validate(); err != nil {
		s.Fail(key, err.Error())
		return nil
	}
	return networks
}
