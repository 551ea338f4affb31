package middleware_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
)

// rule grants methods, parted by spaces, to role, or makes them exempt if role is empty.
func rule(role, methods, endpoint string) middleware.Rule {
	return middleware.Rule{Permissions: strings.Fields(role), Methods: strings.Fields(methods), Endpoint: endpoint, Exempt: role == ""}
}

func TestTheMostSpecificEndpointDecides(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	roles := must(middleware.Roles(
		rule("ADMIN", "*", "/admin/*"),
		rule("", "GET", "/admin/status"),
		rule("AUDITOR", "get", "/admin/logs/*"),
		rule("USER", "GET", "/orders"), rule("ADMIN", "*", "/orders"),
		rule("", "*", "/notes"), rule("ADMIN", "DELETE", "/notes"),
		rule("ADMIN", "GET", "/export*"),
	))
	send := overSocket(t, newJWT(t, issuertest.New(t, key))(guarded(roles)))
	for _, c := range []struct {
		role   any
		line   string
		status int
	}{
		{"ADMIN", "PURGE /admin/users", 200},
		{[]any{1, "USER", "ADMIN"}, "GET /admin/users", 200},
		{"admin", "GET /admin/users", 403},
		{"USER ADMIN", "GET /admin/users", 403},
		{claims{"ADMIN": true}, "GET /admin/users", 403},
		{nil, "GET /admin", 403},
		{nil, "GET /administrator", 200},
		{nil, "POST /elsewhere", 200},
		{nil, "GET /admin/status", 200},
		{nil, "HEAD /admin/status", 200},
		{nil, "get /admin/status", 403},
		{nil, "GET /admin/status/more", 403},
		{nil, "GET /admin%2Fstatus/more", 403},
		{"ADMIN", "POST /admin/status", 403},
		{"AUDITOR", "HEAD /admin/logs/1", 200},
		{"ADMIN", "GET /admin/logs/1", 403},
		{"AUDITOR", "GET /admin/logs%2F1", 403}, // a router takes this for /admin/{id}
		{"USER", "GET /orders", 200},
		{"ADMIN", "GET /orders", 200},
		{"USER", "POST /orders", 403},
		{nil, "POST /notes", 200},
		{nil, "DELETE /notes", 403},
		{nil, "delete /notes", 403},
		{"ADMIN", "DELETE /notes", 200},
		{nil, "GET /exports.csv", 403},
	} {
		if got := send(c.line, bearer(key.Sign(t, claims{"role": c.role}))); got.status != c.status {
			t.Errorf("%s as %v: got %d, want %d", c.line, c.role, got.status, c.status)
		}
	}
}

func TestRolesWithoutAuthenticationFailClosed(t *testing.T) {
	send := overSocket(t, guarded(must(middleware.Roles(rule("ADMIN", "*", "*"), rule("", "GET", "/status")))))
	send.expect(t, 401, "GET /")
	send.expect(t, 401, "GET /status")
}

func TestRolesBelowAMountSeeTheWholeRewrittenPath(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	roles := must(middleware.Roles(
		rule("ADMIN", "*", "/*"), rule("", "GET", "/teams/*"), rule("ADMIN", "GET", "/teams/007/pay"), rule("ADMIN", "GET", "/teams/007/plan"),
	))
	router := chi.NewRouter()
	router.Use(newJWT(t, issuertest.New(t, key)))
	router.Route("/teams/{id:[0-9]{3}}", func(team chi.Router) {
		team.Use(chimiddleware.URLFormat) // routes /pay.json as /pay
		team.With(roles).Get("/{page}", greet)
		team.With(roles).Get("/files/*", greet)
		team.Mount("/plan", guarded(roles))
	})
	send, token := overSocket(t, router), bearer(key.Sign(t, nil))
	for path, status := range map[string]int{
		"/teams/007/news.json": http.StatusOK, "/teams/008/pay.json": http.StatusOK, "/teams/007/files/": http.StatusOK,
		"/teams/007/plan/open": http.StatusOK, "/teams/007/pay.json": http.StatusForbidden, "/teams/007/plan.json": http.StatusForbidden,
	} {
		send.expect(t, status, "GET "+path, token)
	}
}

func TestARuleThatWouldGuardNothingIsRefused(t *testing.T) {
	for _, c := range []struct {
		rule    middleware.Rule
		problem string
	}{
		{rule("A", "GET", ""), "begin with /"},
		{rule("A", "GET", "admin/*"), "begin with /"},
		{rule("A", "GET", "/users/{id}"), "no parameter"},
		{rule("A", "GET", "/users/:id"), "no parameter"},
		{rule("A", "GET", "/users/*/pay"), "only at its end"},
		{rule("A", "GET", "/a//b"), "clean"},
		{rule("A", "GET", "/a%20b"), "decoded"},
		{rule("A", "GET", "/a "), "clean"},
		{rule("A", "GET", "/a?b"), "no query"},
		{rule("A", "", "/a"), "methods must be listed"},
		{rule("A", "GET,POST", "/a"), "one HTTP method"},
		{rule("A", "HEAD", "/a"), "list GET"},
		{rule("", "GET", "/first"), "disagrees"},
		{middleware.Rule{Endpoint: "/a", Methods: []string{"GET"}}, "permissions"},
	} {
		_, err := middleware.Roles(rule("A", "GET", "/first"), c.rule)
		if err == nil || !strings.Contains(err.Error(), "rule 2") || !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%v: got %v, want %q", c.rule, err, c.problem)
		}
	}
}
