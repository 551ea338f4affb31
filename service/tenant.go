package service

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// tenantIdleTime is how long a tenant keeps an idle connection that needs a goroutine.
const tenantIdleTime = time.Second

// inheritedKeys are the settings that a tenant takes from its service. They say
// how calls are made, and never who makes them, where they go or what they carry.
var inheritedKeys = []string{
	keyTimeout, keyMaxResponseBytes, keyMaxConnAge, keyMaxConcurrent, keyHedgeAfter,
	keyMaxRetries, keyRetryBase, keyRetryBackoff, keyRetryMaxWait, keyRetryBudget, keyRetryNonIdempotent, keyIdempotencyKeys,
	keyBreakerMode, keyBreakerThreshold, keyBreakerCooldown, keyBreakerTrials,
	keyRateLimit, keyRateLimitWindow, keyRateLimitWait, keyRateLimitStore,
}

// tenancy is what a service shares with its tenants.
type tenancy struct {
	host      *Host
	telemetry *telemetry
	inherited map[string]string
}

// ForTenant returns a client with its own URL, credentials, connections, breaker
// and limits, which logs and counts under this service's name. The caller keeps
// it for as long as the tenant is in use, and closes it.
//
// The id names the tenant in the log lines of its breaker and tokens, and in a
// shared rate limit. It is in no label, and neither is the URL.
//
// A tenant starts from the service's timeout, retries, breaker and limits. It has
// credentials, a signer, fixed headers, TLS files, endpoints or a cache only if
// options give them. ForTenant does not judge where baseURL points.
func (s *Client) ForTenant(id, baseURL string, options ...Option) (*Client, error) {
	tenant, err := s.newTenant(id, baseURL, options)
	if err != nil {
		return nil, fmt.Errorf("service %q: tenant %q: %w", s.name, id, err)
	}
	return tenant, nil
}

func (s *Client) newTenant(id, baseURL string, options []Option) (*Client, error) {
	if reason := s.unusable.Load(); reason != nil {
		return nil, *reason
	}
	if id == "" {
		return nil, errors.New("the id is empty")
	}
	shared := s.tenancy
	settings, err := readSettingsFrom(func(key string) string { return shared.inherited[key] }, s.name, baseURL, options, shared.host)
	if err != nil {
		return nil, err
	}
	settings.quotaName += ":tenant:" + strconv.Quote(id)
	settings.maxIdleTime = tenantIdleTime
	return newClient(settings, shared, shared.telemetry.forTenant(id))
}
