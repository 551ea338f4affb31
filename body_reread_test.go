package zero_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func TestBindLosesNothingThatParseFormDropped(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, env{"ZERO_HTTP_MAX_BODY_SIZE": "0"})
	app.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("rename") != "" {
				r.PostForm.Set("name", "renamed")
			}
			next.ServeHTTP(w, r)
		})
	})
	app.Post("/", echoesOrder)
	for name, test := range map[string]struct {
		body   io.Reader
		status int
		want   string
	}{
		"a semicolon":      {strings.NewReader("name=red;blue"), 200, `{"name":"red;blue"}`},
		"an edit":          {strings.NewReader("name=a&rename=1"), 200, `{"name":"renamed"}`},
		"a bad escape":     {strings.NewReader("name=100%"), 400, "malformed"},
		"a cut":            {io.MultiReader(strings.NewReader("name=a"), iotest.TimeoutReader(strings.NewReader("b"))), 400, "cut off"},
		"past ParseForm's": {strings.NewReader("name=" + strings.Repeat("a", 10<<20) + "&x=1"), 413, "too large"},
	} {
		request := httptest.NewRequest(http.MethodPost, "/", test.body)
		request.Header.Set("Content-Type", formType)
		if got := app.Do(request); got.Status != test.status || !strings.Contains(got.Body, test.want) {
			t.Errorf("%s: got %d %.100s", name, got.Status, got.Body)
		}
	}
}

// httputil.ReverseProxy's transport reads once more after the last byte, and drops
// its connection if that fails. By then the response may have begun.
func TestABodyThatWasReadToItsEndStaysEndedOnceTheResponseBegins(t *testing.T) {
	t.Parallel()
	app := serve(t, env{"ZERO_HTTP_FAST_PATH": "false"}, func(app *zero.App) {
		app.Post("/", func(ctx *zero.Context) error {
			body := ctx.Request().Body
			if _, err := io.Copy(io.Discard, body); err != nil {
				return err
			}
			ctx.Response().(http.Flusher).Flush()
			_, err := io.Copy(ctx.Response(), body)
			return err
		})
	})
	app.post("/", "text/plain", "text").is(200, "")
}
