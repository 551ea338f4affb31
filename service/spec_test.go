package service_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
)

// These are the .env lines that zero promises to understand, comments and all.
// Each test puts its own server in the place of http://localhost:8080.
const (
	envURL  = `SERVICE_URL="http://localhost:8080"` + "\n"
	envAuth = `# outbound auth
SERVICE_AUTH_SERVICE_AUTH_MODE=oauth
SERVICE_AUTH_SERVICE_OAUTH_TOKEN_URL=http://localhost:8080/oauth/token
SERVICE_AUTH_SERVICE_OAUTH_CLIENT_ID=svc
SERVICE_AUTH_SERVICE_OAUTH_CLIENT_SECRET=secret
SERVICE_AUTH_SERVICE_OAUTH_SCOPE=read
SERVICE_AUTH_SERVICE_OAUTH_AUDIENCE=zero-app
# basic: SERVICE_AUTH_SERVICE_BASIC_USER / SERVICE_AUTH_SERVICE_BASIC_PASS
# apiKey: SERVICE_AUTH_SERVICE_API_KEY
`
	envPolicies = `
# circuit breaker
SERVICE_AUTH_SERVICE_CB_FAILURE_THRESHOLD=5
SERVICE_AUTH_SERVICE_CB_COOLDOWN_MS=30000
SERVICE_AUTH_SERVICE_CB_HALF_OPEN_TRIALS=1

# outbound timeouts & retries
SERVICE_AUTH_SERVICE_TIMEOUT_MS=        # per-request connect/read timeout (ms); unset = framework default
SERVICE_AUTH_SERVICE_MAX_RETRIES=3      # retries on transport errors + 5xx (not 404)
SERVICE_AUTH_SERVICE_RETRY_BASE_MS=100  # linear backoff: delay = base * attempt

# rate limiting
SERVICE_AUTH_SERVICE_RATE_LIMIT=100
SERVICE_AUTH_SERVICE_RATE_LIMIT_WINDOW_MS=60000
`
	envAll      = envAuth + envPolicies
	basicSecret = "Basic c3ZjOnNlY3JldA==" // svc:secret
)

// A specService is auth-service, registered from a .env file, and the server behind it.
type specService struct {
	client
	t           *testing.T
	api, issuer *server
}

func (s specService) get() error { return s.Get(s.t.Context(), "/keys", nil) }

func (s specService) fails(target error) {
	s.t.Helper()
	outcome{err: s.get()}.wantError(s.t, target)
}

func (s specService) sends(header, value string) {
	s.t.Helper()
	must(s.t, s.get())
	wantEqual(s.t, header, s.api.last(s.t).Header.Get(header), value)
}

func (s specService) trips() float64 {
	return s.metric(s.t, "app_circuit_open_total", "name=auth-service")
}

func TestTheSpecification(t *testing.T) {
	t.Parallel()
	type options = []service.Option
	for _, tc := range []struct {
		statement   string
		env         string
		options     options
		api, issuer http.HandlerFunc
		check       func(t *testing.T, s specService)
	}{
		{statement: "the example reads the keys at SERVICE_URL", api: answer(200, `{"keys":[{"kid":"a"}]}`), check: func(t *testing.T, s specService) {
			var got struct{ Keys []struct{ Kid string } }
			must(t, s.Registry.Get("auth-service").Get(t.Context(), "/keys", &got))
			wantEqual(t, "the key and target", got.Keys[0].Kid+s.api.last(t).Target, "a/keys")
		}},
		{statement: "GET, POST, PATCH, PUT and DELETE are logged and traced", check: func(t *testing.T, s specService) {
			ctx := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))
			for i, method := range []string{"GET", "POST", "PATCH", "PUT", "DELETE"} {
				viaVerbs(ctx, s.client, request{method: method}).wantStatus(t, 200)
				got, line := s.api.last(t), s.lines(t, "call")[i]
				wantEqual(t, "the method sent", got.Method, method)
				wantEqual(t, "the method logged", line["method"], any(method))
				wantEqual(t, "the correlation ID", line["correlation_id"], any(got.Header.Get("X-Correlation-ID")))
				wantEqual(t, "the length of traceparent", len(got.Header.Get("Traceparent")), 55)
			}
		}},
		{statement: "a service has a health check", api: inTurn(answerOK, answer503), check: func(t *testing.T, s specService) {
			must(t, s.probe(t))
			wantText(t, s.probe(t), "503")
		}},
		{statement: "a name is registered once", check: func(t *testing.T, s specService) {
			_, err := s.Add("auth-service", s.url)
			wantText(t, err, "already registered")
		}},
		{statement: "basic auth as an option", options: options{service.WithBasicAuth("svc", "secret")},
			check: func(_ *testing.T, s specService) { s.sends("Authorization", basicSecret) }},
		{statement: "BASIC_USER and BASIC_PASS", env: "SERVICE_AUTH_SERVICE_BASIC_USER=svc\nSERVICE_AUTH_SERVICE_BASIC_PASS=secret",
			check: func(_ *testing.T, s specService) { s.sends("Authorization", basicSecret) }},
		{statement: "an API key as an option", options: options{service.WithAPIKey("caf208fb")},
			check: func(_ *testing.T, s specService) { s.sends("x-api-key", "caf208fb") }},
		{statement: "API_KEY", env: "SERVICE_AUTH_SERVICE_API_KEY=caf208fb",
			check: func(_ *testing.T, s specService) { s.sends("x-api-key", "caf208fb") }},
		{statement: "AUTH_MODE and the OAUTH keys fetch one token and cache it", env: envAll, check: func(t *testing.T, s specService) {
			s.sends("Authorization", "Bearer t1")
			s.sends("Authorization", "Bearer t1")
			s.issuer.wantCount(t, 1)
			got := s.issuer.last(t)
			wantEqual(t, "the token request", strings.Join([]string{got.Method, got.Target, got.Header.Get("Authorization"), got.Body}, " "),
				"POST /oauth/token "+basicSecret+" audience=zero-app&grant_type=client_credentials&scope=read")
		}},
		{statement: "a token is refreshed without a 401", env: envAuth, issuer: issueTokens("1"), check: func(t *testing.T, s specService) {
			waitUntil(t, "a later token is sent", func() bool { return s.get() == nil && s.api.lastToken(t) != "t1" })
			if token := s.api.lastToken(t); !strings.HasPrefix(token, "t") {
				t.Errorf("the later token is %q", token)
			}
		}},
		{statement: "a 401 causes a single refresh and replay", env: envAll, api: answer(401, ""), check: func(t *testing.T, s specService) {
			wantText(t, s.get(), "status 401")
			s.api.wantCount(t, 2)
			wantEqual(t, "the replay's token", s.api.lastToken(t), "t2")
		}},
		{statement: "the token breaker trips, is counted, and the stale token serves", env: envAuth + "SERVICE_AUTH_SERVICE_CB_FAILURE_THRESHOLD=5", issuer: inTurn(issueTokens("1"), answer503), check: func(t *testing.T, s specService) {
			waitUntil(t, "it trips", func() bool { s.sends("Authorization", "Bearer t1"); return s.trips() == 1 })
			waitUntil(t, "the token is stale", func() bool {
				s.sends("Authorization", "Bearer t1")
				return s.metric(t, "app_http_service_stale_token_total") > 0
			})
			s.issuer.wantCount(t, 1+5)
		}},
		{statement: "by default five failures open a configured breaker for 30 s", env: "SERVICE_AUTH_SERVICE_CB_HALF_OPEN_TRIALS=1", api: answer503, check: func(t *testing.T, s specService) {
			for range 5 {
				wantEqual(t, "trips", s.trips(), 0)
				wantText(t, s.get(), "status 503")
			}
			s.fails(service.ErrCircuitOpen)
			s.api.wantCount(t, 5)
			wantEqual(t, "trips", s.trips(), 1)
			wantEqual(t, "the cooldown", s.lines(t, "breaker is open")[0]["cooldown"], "30s")
		}},
		{statement: "CB_FAILURE_THRESHOLD counts attempts and CB_COOLDOWN_MS holds it open", env: envAll, api: answer503, check: func(t *testing.T, s specService) {
			wantText(t, s.get(), "status 503")
			wantText(t, s.get(), "status 503")
			s.api.wantCount(t, 5)
			s.wantRefusal(service.ErrCircuitOpen, 30*time.Second)
		}},
		{statement: "CB_HALF_OPEN_TRIALS of 1 closes it at one success", env: envPolicies, api: inTurn(answer503, answerOK),
			options: options{service.WithBreakerThreshold(1), service.WithBreakerCooldown(time.Millisecond), service.WithMaxRetries(0)},
			check:   func(_ *testing.T, s specService) { s.recoversAfter(1) }},
		{statement: "every half-open trial must succeed", api: inTurn(answer503, answerOK),
			options: options{service.WithBreakerThreshold(1), service.WithBreakerCooldown(time.Millisecond), service.WithBreakerTrials(3)},
			check:   func(_ *testing.T, s specService) { s.recoversAfter(3) }},
		{statement: "RATE_LIMIT and RATE_LIMIT_WINDOW_MS refuse without the network", env: envAll, check: func(t *testing.T, s specService) {
			for range 100 {
				must(t, s.get())
			}
			s.wantRefusal(service.ErrRateLimited, time.Minute)
			s.api.wantCount(t, 100)
		}},
		{statement: "the next window admits calls again", options: options{service.WithRateLimit(1), service.WithRateLimitWindow(100 * time.Millisecond)}, check: func(t *testing.T, s specService) {
			start := time.Now()
			must(t, s.get())
			waitUntil(t, "a call is admitted", func() bool { return s.get() == nil })
			wantEqual(t, "a window has passed", time.Since(start) >= 100*time.Millisecond, true)
		}},
		{statement: "an empty TIMEOUT_MS is the default", env: envAll, api: drip(3, answer(200, "")), check: func(t *testing.T, s specService) {
			must(t, s.get())
			wantEqual(t, "the timeout", s.inEffect(t, "TIMEOUT_MS"), "10000")
		}},
		{statement: "TIMEOUT_MS ends an attempt", env: "SERVICE_AUTH_SERVICE_TIMEOUT_MS=20", api: stall,
			check: func(_ *testing.T, s specService) { s.fails(service.ErrTimeout) }},
		{statement: "MAX_RETRIES follows transport errors and 5xx, RETRY_BASE_MS times n apart", env: envAll, api: inTurn(hangUp, answer(500, ""), answer503), check: func(t *testing.T, s specService) {
			wantText(t, s.get(), "status 503")
			s.api.wantCount(t, 4)
			for n, got := 1, s.api.requests(); n <= 3; n++ {
				if gap := got[n].At.Sub(got[n-1].At); gap < time.Duration(n)*100*time.Millisecond {
					t.Errorf("retry %d came after %v", n, gap)
				}
			}
		}},
		{statement: "404 is not retried and is ErrEntityNotFound", env: envAll, api: answer(404, ""), check: func(t *testing.T, s specService) {
			s.fails(service.ErrEntityNotFound)
			s.api.wantCount(t, 1)
		}},
		{statement: "options override keys, and the other keys stay", env: envAll, api: answer503, options: options{service.WithMaxRetries(1)}, check: func(t *testing.T, s specService) {
			wantText(t, s.get(), "status 503")
			s.api.wantCount(t, 2)
			wantEqual(t, "the token", s.api.lastToken(t), "t1")
		}},
	} {
		t.Run(tc.statement, func(t *testing.T) {
			t.Parallel()
			if tc.api == nil {
				tc.api = answerOK
			}
			if tc.issuer == nil {
				tc.issuer = issueTokens("3600")
			}
			s, dir := specService{t: t, api: newServer(t, tc.api), issuer: newServer(t, tc.issuer)}, t.TempDir()
			env := strings.NewReplacer("http://localhost:8080/oauth", s.issuer.URL+"/oauth", "http://localhost:8080", s.api.URL).Replace(envURL + tc.env)
			must(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(env), 0o600))
			loaded, err := config.Load(dir)
			must(t, err)
			if loaded.Get("SERVICE_URL") != s.api.URL {
				t.Fatal("SERVICE_URL is not the file's; unset it in the environment")
			}
			s.client = newHost(t, service.Host{Config: loaded}).client(t, "auth-service", loaded.Get("SERVICE_URL"), tc.options...)
			s.WarnOfStrayKeys()
			wantEqual(t, "stray keys", len(s.lines(t, "is not a setting")), 0)
			tc.check(t, s)
		})
	}
}

// wantRefusal checks for a refusal that began lately and lasts for length.
func (s specService) wantRefusal(target error, length time.Duration) {
	s.t.Helper()
	err := s.get()
	outcome{err: err}.wantError(s.t, target)
	if refusal, ok := errors.AsType[*service.Error](err); !ok || refusal.RetryAfter > length || refusal.RetryAfter < length-longWait {
		s.t.Errorf("got %#v, want a refusal for about %v", err, length)
	}
}

func (s specService) recoversAfter(trials int) {
	wantText(s.t, s.get(), "status 503")
	s.waitForHalfOpen(s.t)
	for range trials {
		wantEqual(s.t, "the breaker", s.BreakerState(), "half-open")
		must(s.t, s.get())
	}
	wantEqual(s.t, "the breaker", s.BreakerState(), "closed")
}
