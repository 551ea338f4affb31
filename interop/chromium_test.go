package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func startChromium(t *testing.T) *rod.Browser {
	profile := t.TempDir()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-port=0", "--user-data-dir=" + profile,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", // a page that needs the internet fails
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	start(t, exec.CommandContext(t.Context(), program(t, "chromium", "chromium"), args...))

	var portAndPath []string
	eventually(t, func(c *assert.CollectT) {
		content, err := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		require.NoError(c, err)
		portAndPath = strings.Fields(string(content))
		require.Len(c, portAndPath, 2)
	})
	browser := rod.New().Context(t.Context()).ControlURL("ws://127.0.0.1:" + portAndPath[0] + portAndPath[1])
	require.NoError(t, browser.Connect())
	return browser
}

// openPage opens url. As the test ends, it saves out/<name>.png and checks that no script threw.
func openPage(t *testing.T, browser *rod.Browser, url, name string) *rod.Page {
	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	page = page.WithPanic(func(failure any) { t.Fatal(failure) })
	page.MustSetViewport(1100, 700, 1, false)
	page.MustEvalOnNewDocument(`window.faults = [];
		addEventListener("error", event => faults.push(event.message ?? "could not load " + event.target.outerHTML), true);
		addEventListener("securitypolicyviolation", event => faults.push("blocked " + event.blockedURI));`)
	t.Cleanup(func() {
		page := page.Timeout(waitTimeout)
		require.NoError(t, os.MkdirAll("out", 0o755))
		require.NoError(t, os.WriteFile(filepath.Join("out", name+".png"), page.MustScreenshotFullPage(), 0o644))
		assert.JSONEq(t, "[]", page.MustEval("() => faults").JSON("", ""))
		page.MustClose()
	})
	return page.Timeout(waitTimeout).MustNavigate(url).MustWaitLoad()
}

func TestChromiumShowsTheExample(t *testing.T) {
	t.Parallel()
	browser := startChromium(t)
	app := startExample(t)

	t.Run("Swagger UI's Try it out", func(t *testing.T) {
		page := openPage(t, browser, app.url+"/.well-known/swagger", "swagger")
		try := func(operation, body string) (status, response string) {
			block := "#operations-default-" + operation + " "
			page.MustElement(block + ".opblock-summary-control").MustClick()
			page.MustElement(block + ".try-out__btn").MustClick()
			if body != "" {
				page.MustElement(block + "textarea").MustSelectAllText().MustInput(body)
			}
			page.MustElement(block + ".execute").MustClick()
			live := block + ".live-responses-table .response "
			return page.MustElement(live + ".response-col_status").MustText(), page.MustElement(live + "pre").MustText()
		}
		status, response := try("getStatus", "")
		assert.Equal(t, "200", status)
		assert.Contains(t, response, `"alg": "RS256"`)
		status, response = try("causeOutage", `{"seconds": 0}`)
		assert.Equal(t, "200", status)
		assert.JSONEq(t, `{"data": {"seconds": 0}}`, response)
	})

	t.Run("the live page follows the breaker", func(t *testing.T) {
		page := openPage(t, browser, app.url, "live")
		page.MustElementR("#state", "^closed$")
		page.MustElement("#call").MustClick()
		page.MustElementR("#history", `/flaky 200 .*it worked`)

		page.MustElement("#outage").MustClick()
		page.MustElementR("#history", "/outage 200")
		// In one step, since a click through the browser's protocol can take much of the outage.
		page.MustElement("#call").MustEval("() => { this.click(); this.click() }")
		page.MustElementR("#history", "the breaker is open")
		page.MustElementR("#state", "^half-open$")
		page.MustElement("#call").MustClick()
		page.MustElementR("#state", "^closed$")
	})
}
