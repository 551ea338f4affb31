package main

import (
	"bufio"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"go.uber.org/goleak"

	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// example wires an App as main does.
func example(t *testing.T, settings map[string]string, middleware ...func(http.Handler) http.Handler) (app *zerotest.App, authURL string, credentials []service.Option) {
	app = zerotest.NewApp(t, settings)
	app.Use(middleware...)
	url, options, err := findAuthService(app.App)
	if err != nil {
		t.Fatal(err)
	}
	if err := app.AddHTTPService("auth-service", url, options...); err != nil {
		t.Fatal(err)
	}
	addRoutes(app.App)
	return app, url, options
}

func TestStatusAnswersWithTheKeysAtServiceURL(t *testing.T) {
	auth := zerotest.NewService(t)
	auth.On("GET /keys", zerotest.Reply{Body: `{"keys":[{"kid":"k1"}]}`}, zerotest.Reply{Fault: zerotest.CutBody})
	app, _, _ := example(t, map[string]string{"SERVICE_URL": auth.URL})

	var got publicKeys
	if app.Call("GET", "/status", nil).Data(&got); len(got.Keys) != 1 || got.Keys[0].Kid != "k1" {
		t.Errorf("got %+v", got)
	}
	if failed := app.Call("GET", "/status", nil); failed.Status != http.StatusBadGateway {
		t.Errorf("a cut response gave %d", failed.Status)
	}
}

func TestTheBuiltInAuthServiceDemandsItsOwnToken(t *testing.T) {
	app, authURL, _ := example(t, nil)
	var got publicKeys
	if app.Call("GET", "/status", nil).Data(&got); len(got.Keys) != 1 || len(got.Keys[0].N) != 342 {
		t.Errorf("want one 2048-bit key, got %+v", got)
	}

	if err := app.AddHTTPService("stranger", authURL); err != nil {
		t.Fatal(err)
	}
	for method, path := range map[string]string{"GET": "/keys", "POST": "/oauth/token"} {
		response, err := app.GetService("stranger").Do(t.Context(), method, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s with no credentials gave %d", path, response.StatusCode)
		}
	}
}

func TestTheTourShowsARetryThenTheBreakerOpenAndRecover(t *testing.T) {
	app, authURL, credentials := example(t, map[string]string{
		"SERVICE_AUTH_SERVICE_MAX_RETRIES": "2", "SERVICE_AUTH_SERVICE_RETRY_BASE_MS": "1",
		"SERVICE_AUTH_SERVICE_CB_COOLDOWN_MS": "5000", // the open state must outlast a stall
	})
	if err := app.AddHTTPService("operator", authURL, credentials...); err != nil { // it has a breaker of its own
		t.Fatal(err)
	}
	server := httptest.NewServer(app)
	defer server.Close()
	response, err := server.Client().Get(server.URL + "/breaker")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	events := bufio.NewScanner(response.Body)
	expect := func(state string, statuses ...int) {
		t.Helper()
		for _, want := range statuses {
			if got := app.Call("GET", "/flaky", nil); got.Status != want {
				t.Fatalf("on the way to %s: got %d %s, want %d", state, got.Status, got.Body, want)
			}
		}
		for events.Scan() && !strings.HasPrefix(events.Text(), "data:") {
			continue
		}
		if events.Text() != "data: "+state {
			t.Fatalf("got the event %q, want %s", events.Text(), state)
		}
	}

	if expect("closed", 200); !strings.Contains(app.Logs(), "/flaky attempt=2") {
		t.Error("no retry was logged")
	}
	app.Call("POST", "/outage", outage{Seconds: 600}).Data(new(outage))
	expect("open", 502, 502, 503)
	if err := app.GetService("operator").Post(t.Context(), "/outage", outage{Seconds: 0}, nil); err != nil {
		t.Fatal(err)
	}
	expect("half-open")
	expect("closed", 200)
}

func TestOpenAPIDescribesExactlyTheRoutes(t *testing.T) {
	var routes []string
	listRoutes := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for _, route := range chi.RouteContext(r.Context()).Routes.Routes() {
				for method := range maps.Keys(route.Handlers) {
					if method != http.MethodHead {
						routes = append(routes, strings.ToLower(method)+" "+route.Pattern)
					}
				}
			}
			next.ServeHTTP(w, r)
		})
	}
	app, _, _ := example(t, map[string]string{"SERVICE_URL": zerotest.NewService(t).URL, "STATIC_DIR": "static"}, listRoutes)

	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(app.Call("GET", "/.well-known/openapi.json", nil).Body), &document); err != nil {
		t.Fatal(err)
	}
	var described []string
	for path, operations := range document.Paths {
		for method := range operations {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(routes)
	if slices.Sort(described); len(routes) == 0 || !slices.Equal(routes, described) {
		t.Errorf("the routes are %q, and openapi.json has %q", routes, described)
	}
}
