package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

// unused is the base URL of clients that make no call.
const unused = "http://127.0.0.1:1"

// inEffect returns the start-up line's values for the settings named.
func (c client) inEffect(t testing.TB, names ...string) string {
	var values []string
	for _, name := range names {
		values = append(values, fmt.Sprint(c.lines(t, "registered a service")[0][strings.ToLower(name)]))
	}
	return strings.Join(values, " ")
}

func TestAnOptionBeatsItsKeyWhichBeatsTheDefault(t *testing.T) {
	t.Parallel()
	defaults := newClient(t, unused, nil)
	for _, tc := range []struct {
		key, fallback, keyed string
		option               service.Option
		opted                string
	}{
		{"TIMEOUT_MS", "10000", "7", service.WithTimeout(time.Microsecond), "1"},
		{"MAX_RETRIES", "0", "7", service.WithMaxRetries(0), "0"},
		{"RETRY_BASE_MS", "100", "7", service.WithRetryBase(0), "0"},
		{"RETRY_BACKOFF", "linear", "exponential", service.WithExponentialBackoff(false), "linear"},
		{"RETRY_MAX_WAIT_MS", "10000", "7", service.WithRetryMaxWait(time.Second), "1000"},
		{"RETRY_BUDGET_PERCENT", "0", "7", service.WithRetryBudget(20), "20"},
		{"RETRY_NON_IDEMPOTENT", "false", "true", service.WithRetryNonIdempotent(false), "false"},
		{"CB_FAILURE_THRESHOLD", "5", "7", service.WithBreakerThreshold(0), "0"},
		{"CB_MODE", "transport", "strict", service.WithBreakerMode("transport"), "transport"},
		{"CB_COOLDOWN_MS", "1000", "7", service.WithBreakerCooldown(time.Minute), "60000"},
		{"CB_HALF_OPEN_TRIALS", "1", "7", service.WithBreakerTrials(2), "2"},
		{"RATE_LIMIT", "0", "7", service.WithRateLimit(0), "0"},
		{"RATE_LIMIT_WINDOW_MS", "60000", "7", service.WithRateLimitWindow(time.Second), "1000"},
		{"RATE_LIMIT_WAIT_MS", "0", "7", service.WithRateLimitWait(time.Second), "1000"},
		{"MAX_CONCURRENT", "0", "7", service.WithMaxConcurrent(2), "2"},
		{"HEDGE_AFTER_MS", "0", "7", service.WithHedgeAfter(0), "0"},
		{"MAX_CONN_AGE_MS", "120000", "7", service.WithMaxConnAge(0), "0"},
		{"ENDPOINTS", "<nil>", "127.0.0.1:7", service.WithEndpoints(), "<nil>"},
		{"MAX_RESPONSE_BYTES", "33554432", "7", service.WithMaxResponseBytes(2), "2"},
		{"FORWARD_BAGGAGE", "false", "true", service.WithForwardBaggage(false), "false"},
		{"HEALTH_PATH", "<nil>", "/ping", service.WithHealthPath("off"), "off"},
		{"CRITICAL", "false", "true", service.WithCritical(false), "false"},
		{"OAUTH_AUTH_STYLE", "<nil>", "body", service.WithOAuthStyle("header"), "header"},
	} {
		settings := keys{tc.key: tc.keyed}
		wantEqual(t, "the default of "+tc.key, defaults.inEffect(t, tc.key), tc.fallback)
		wantEqual(t, tc.key, newClient(t, unused, settings).inEffect(t, tc.key), tc.keyed)
		wantEqual(t, "the option of "+tc.key, newClient(t, unused, settings, tc.option).inEffect(t, tc.key), tc.opted)
	}
}

func TestEachSettingIsResolvedOnItsOwnInAnyOrder(t *testing.T) {
	t.Parallel()
	options := []service.Option{service.WithOAuthScope("a", "b"), service.WithBreakerTrials(3), service.WithOAuth(unused+"/token", "svc", marker)}
	for range 2 {
		c := newClient(t, unused, keys{"AUTH_MODE": "apiKey", "API_KEY": marker, "OAUTH_AUDIENCE": "aud", "CB_COOLDOWN_MS": "9"}, options...)
		wantEqual(t, "the settings", c.inEffect(t, "service", "url", "AUTH_MODE", "OAUTH_SCOPE", "OAUTH_AUDIENCE", "CB_FAILURE_THRESHOLD", "CB_COOLDOWN_MS", "CB_HALF_OPEN_TRIALS"),
			"api "+unused+" oauth a b aud 5 9 3")
		wantNoMarker(t, c.logs())
		slices.Reverse(options)
	}
}

func TestWhichCredentialIsSent(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answerOK)
		for _, tc := range []struct {
			urlUser  string
			settings keys
			option   service.Option
			sent     string
		}{
			{},
			{settings: keys{"API_KEY": "k"}, sent: "k"},
			{settings: keys{"BASIC_USER": "u", "BASIC_PASS": "p"}, sent: "Basic dTpw"},
			{settings: keys{"BASIC_USER": "u"}, sent: "Basic dTo="},
			{settings: keys{"BASIC_USER": "u", "API_KEY": "k", "AUTH_MODE": "APIKEY"}, sent: "k"},
			{settings: keys{"API_KEY": "k", "AUTH_MODE": "None"}},
			{settings: keys{"API_KEY": "k"}, option: service.WithoutAuth()},
			{settings: keys{"API_KEY": "k"}, option: service.WithBasicAuth("u", "p"), sent: "Basic dTpw"},
			{urlUser: "u:p@", sent: "Basic dTpw"},
			{urlUser: "u:p@", settings: keys{"API_KEY": "k"}, sent: "k"},
		} {
			c := newClient(t, "http://"+tc.urlUser+s.address(), tc.settings, tc.option)
			c.url = s.URL
			send(t.Context(), c, request{}).wantStatus(t, 200)
			wantEqual(t, fmt.Sprint(tc), s.last(t).Header.Get("Authorization")+s.last(t).Header.Get("X-Api-Key"), tc.sent)
		}
	})
}

func TestABadSettingIsRefusedByNameAndNotQuoted(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		settings keys
		options  []service.Option
		says     []string
	}{
		{keys{"TIMEOUT_MS": marker, "MAX_RETRIES": "-1", "CRITICAL": marker}, nil, []string{"SERVICE_API_TIMEOUT_MS", "SERVICE_API_MAX_RETRIES", "SERVICE_API_CRITICAL"}},
		{keys{"TIMEOUT_MS": "0", "CB_HALF_OPEN_TRIALS": "0", "RATE_LIMIT_WINDOW_MS": "0"}, nil, []string{"TIMEOUT_MS", "CB_HALF_OPEN_TRIALS", "RATE_LIMIT_WINDOW_MS"}},
		{keys{"CB_COOLDOWN_MS": "9223372036854775807", "RETRY_BASE_MS": "1s"}, nil, []string{"CB_COOLDOWN_MS", "RETRY_BASE_MS"}},
		{keys{"AUTH_MODE": marker}, nil, []string{"SERVICE_API_AUTH_MODE", "basic, apiKey, oauth, none"}},
		{keys{"AUTH_MODE": "basic"}, nil, []string{"SERVICE_API_BASIC_USER must be set"}},
		{keys{"AUTH_MODE": "apiKey", "BASIC_USER": marker}, nil, []string{"SERVICE_API_API_KEY must be set"}},
		{keys{"OAUTH_CLIENT_SECRET": marker}, nil, []string{"OAUTH_TOKEN_URL must be set", "OAUTH_CLIENT_ID must be set"}},
		{keys{"API_KEY": marker, "BASIC_USER": marker}, nil, []string{"SERVICE_API_AUTH_MODE", "basic, apiKey"}},
		{keys{"API_KEY": marker + "\nX: 1"}, nil, []string{"API_KEY", "control character"}},
		{keys{"BASIC_USER": "a:" + marker}, nil, []string{"BASIC_USER", "colon"}},
		{keys{"HEALTH_PATH": "../" + marker}, nil, []string{"HEALTH_PATH"}},
		{keys{"HEALTH_PATH": "off", "CRITICAL": "true"}, nil, []string{"CRITICAL", "HEALTH_PATH"}},
		{keys{"RATE_LIMIT_STORE": "redis"}, nil, []string{"RATE_LIMIT_STORE", "redisstore"}},
		{nil, []service.Option{service.WithOAuth(marker, "svc", marker)}, []string{"OAUTH_TOKEN_URL", "service.WithOAuth"}},
		{nil, []service.Option{service.WithTimeout(-time.Nanosecond)}, []string{"service.WithTimeout"}},
		{keys{"API_KEY": marker}, []service.Option{service.WithAPIKey("")}, []string{"service.WithAPIKey", "must be set"}},
	} {
		_, err := newHost(t, service.Host{Config: tc.settings.config()}).Add("api", unused, tc.options...)
		wantText(t, err, append(tc.says, `service "api"`)...)
		wantNoMarker(t, err)
	}
}

func TestABadBaseURLIsRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for url, says := range map[string]string{
		" ": "is empty", "localhost:8080/" + marker: "http://", "ftp://localhost/" + marker: "http://", "http:///" + marker: "no host",
		"http://localhost:70000/" + marker: "port", "http://u:" + marker + "%@localhost": "does not parse", "http://localhost/#" + marker: "fragment",
	} {
		_, err := hostWith(t, nil).Add("api", url)
		wantText(t, err, "base URL", says)
		wantNoMarker(t, err)
	}
}

func TestANameOrPrefixThatIsTakenIsRefused(t *testing.T) {
	t.Parallel()
	h := hostWith(t, nil)
	_, err := h.Add("auth-service", "")
	wantText(t, err, "is empty")
	first := h.client(t, "auth-service", unused) // the failure above left the name free
	for name, says := range map[string]string{"auth-service": "already registered", "Auth.Service": "SERVICE_AUTH_SERVICE_", "": "name", "a\nb": "name", "\xff": "name"} {
		_, err := h.Add(name, unused)
		wantText(t, err, says)
	}
	h.client(t, "auth", unused)
	wantEqual(t, "the client", h.Get("auth-service"), first.Client)
}

func TestCallsToAnUnknownServiceFail(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		unknown := hostWith(t, nil).Get("nobody")
		got := send(t.Context(), client{Client: unknown}, request{path: "/x"})
		got.wantError(t, service.ErrUnknownService)
		wantText(t, got.err, "nobody")
		wantEqual(t, "the breaker", unknown.BreakerState(), "closed")
		unknown.Close()
	})
}

func TestAStrayKeyGetsAWarningWithTheNearestSetting(t *testing.T) {
	t.Parallel()
	h := hostWith(t, map[string]string{
		"SERVICE_API_MAX_RETRY": "1", "SERVICE_APY_TIMEOUT_MS": "1", "SERVICE_API_V2_TIMEOUT": "1",
		"SERVICE_API_URL": unused, "SERVICE_URL": unused, "SERVICE_API_V2_URL": unused, "SERVICE_API_V2_TIMEOUT_MS": "1", "SERVICE_ACCOUNT": "x",
	})
	h.client(t, "api", unused)
	h.client(t, "api-v2", unused)
	h.WarnOfStrayKeys()
	var warnings []string
	for _, line := range h.lines(t, "is not a setting") {
		warnings = append(warnings, fmt.Sprint(strings.Fields(line["message"].(string))[0], ">", line["nearest"]))
	}
	wantEqual(t, "the warnings", strings.Join(warnings, " "),
		"SERVICE_API_MAX_RETRY>SERVICE_API_MAX_RETRIES SERVICE_API_V2_TIMEOUT>SERVICE_API_V2_TIMEOUT_MS SERVICE_APY_TIMEOUT_MS>SERVICE_API_TIMEOUT_MS")
}

func TestNewReadsTheProcessEnvironment(t *testing.T) {
	t.Setenv("SERVICE_ALONE_API_KEY", "k")
	s := newServer(t, answerOK)
	alone, err := service.New("alone", s.URL)
	must(t, err)
	defer alone.Close()
	must(t, alone.Get(t.Context(), "/", nil))
	wantEqual(t, "the key", s.last(t).Header.Get("X-Api-Key"), "k")
}
