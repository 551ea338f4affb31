//go:build linux

package shop

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/zerotest"
)

const source = "../../cmd/example-shop"

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "zero-shop-bin-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	if err := os.Chmod(binDir, 0o755); err != nil { // under root, the shop runs as nobody
		return nil, err
	}
	command := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, ".")
	command.Dir = source
	return command.CombinedOutput()
})

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 200*time.Millisecond)
}

type replica struct {
	*testserver.Process
	metricsAddress string
}

// startReplica runs the shop with its own configs directory, under settings.
func startReplica(t *testing.T, settings ...map[string]string) replica {
	output, err := build()
	require.NoError(t, err, "%s", output)
	r := replica{servertest.CloseAtEnd(t)(testserver.NewProcess("shop")), testport.Address(t)}
	require.NoError(t, os.CopyFS(filepath.Join(r.Dir, "configs"), os.DirFS(source+"/configs")))
	r.Args = []string{filepath.Join(binDir, "example-shop")}
	r.Env = []string{"HTTP_HOST=127.0.0.1", "HTTP_PORT=" + strconv.Itoa(r.Port), "METRICS_PORT=" + strings.TrimPrefix(r.metricsAddress, "127.0.0.1:")}
	for _, group := range settings {
		for key, value := range group {
			r.Env = append(r.Env, key+"="+value)
		}
	}
	r.Ready = func() error {
		response, err := client.Get("http://" + r.Addr + "/.well-known/health")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("health is %s", response.Status)
		}
		return nil
	}
	require.NoError(t, r.Start())
	return r
}

var client = &http.Client{Timeout: 40 * time.Second}

// A customer has a token, and the settings with which a shop takes it.
type customer struct {
	token    string
	settings map[string]string
}

func newCustomer(t *testing.T) customer {
	issuer := zerotest.NewIssuer(t)
	return customer{issuer.Token(map[string]any{"scope": "orders:read orders:write"}), issuer.Settings(nil)}
}

// order asks for one tea, and returns the order's ID if it was accepted.
func (c customer) order(r replica, key string) (id string, err error) {
	response, err := c.send(r, http.MethodPost, "/orders", `{"sku":"tea","quantity":1}`, key)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return "", fmt.Errorf("the order got %s", response.Status)
	}
	var body struct{ Data struct{ ID string } }
	err = json.NewDecoder(response.Body).Decode(&body)
	return body.Data.ID, err
}

func (c customer) send(r replica, method, path, body, key string) (*http.Response, error) {
	request, err := http.NewRequest(method, "http://"+r.Addr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Idempotency-Key": {key}}
	return client.Do(request)
}
