package interop

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testport"
)

// waitTimeout bounds every wait for something that must happen. Only a failing test reaches it.
const waitTimeout = 45 * time.Second

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, waitTimeout, 25*time.Millisecond)
}

// program returns the path of name, or ends the test with what to install.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	// An ordinary user's PATH lacks /usr/sbin, where Debian puts nginx.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not on PATH. Install it; on Debian: apt-get install %s", name, debianPackage)
	return ""
}

// run runs cmd to its end, and ends the test if it fails.
func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, output)
}

// start runs cmd, made with the test's context, until the test ends. If the test
// fails, the end of its output is shown.
func start(t *testing.T, cmd *exec.Cmd) (wait func() error) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	require.NoError(t, cmd.Start())
	wait = sync.OnceValue(cmd.Wait)
	t.Cleanup(func() {
		if err := wait(); t.Failed() {
			t.Logf("%s ended (%v) after printing:\n%s", cmd.Path, err, output.Bytes()[max(0, output.Len()-4000):])
		}
	})
	return wait
}

func awaitPort(t *testing.T, address string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		conn, err := net.Dial("tcp", address)
		require.NoError(c, err)
		conn.Close()
	})
}

// fetch gets url on a connection of its own.
func fetch(t require.TestingT, url string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Close = true
	response, err := (&http.Client{Timeout: waitTimeout}).Do(request)
	require.NoError(t, err)
	return response.StatusCode, readBody(t, response)
}

func readBody(t require.TestingT, response *http.Response) string {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, dir, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// An example is a running cmd/example-client.
type example struct {
	url, metricsAddress string
	process             *os.Process
	wait                func() error
}

// startExample builds the example, and runs it with configs/.env under env.
func startExample(t *testing.T, env ...string) example {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "example-client")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, "./cmd/example-client")
	build.Dir = ".."
	run(t, build)

	address, metricsAddress := testport.Address(t), testport.Address(t)
	cmd := exec.CommandContext(t.Context(), binary)
	cmd.Dir = ".."
	cmd.Env = slices.Concat(env, []string{"HTTP_HOST=127.0.0.1", "HTTP_PORT=" + portOf(address), "METRICS_PORT=" + portOf(metricsAddress)})
	wait := start(t, cmd)
	awaitPort(t, address)
	return example{"http://" + address, metricsAddress, cmd.Process, wait}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
