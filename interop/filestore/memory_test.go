//go:build linux

package filestore_test

import (
	"flag"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/filestore"
	"github.com/zero/zero/internal/filestoretest"
)

var megabytes = flag.Int64("megabytes", 96, "the size of the file in TestMemory")

// TestMemory counts every allocation, the HTTP client's too, which bounds the peak.
func TestMemory(t *testing.T) {
	for name, setup := range map[string]filestoretest.Setup{
		"local": {Backend: filestore.Local(), Settings: map[string]string{"FILE_STORE_ROOT": t.TempDir()}},
		"s3":    startMinIO(t).setUp(t),
	} {
		t.Run(name, func(t *testing.T) {
			f := filestoretest.New(t, setup)
			f.App.Start()
			app := httptest.NewServer(f.App)
			defer app.Close()
			transfer := func(method string, body io.Reader, response io.Writer) {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				request, err := http.NewRequestWithContext(t.Context(), method, app.URL+"/files/large", body)
				require.NoError(t, err)
				result, err := app.Client().Do(request)
				require.NoError(t, err)
				defer result.Body.Close()
				_, err = io.Copy(response, result.Body)
				require.NoError(t, err)
				require.Less(t, result.StatusCode, http.StatusMultipleChoices)
				runtime.ReadMemStats(&after)
				allocated := float64(after.TotalAlloc-before.TotalAlloc) / (1 << 20)
				t.Logf("%s of %d MiB allocated %.2f MiB", method, *megabytes, allocated)
				require.Less(t, allocated, map[string]float64{http.MethodPut: 32, http.MethodGet: 8}[method])
			}
			sent, received := crc32.NewIEEE(), crc32.NewIEEE()
			transfer(http.MethodPut, io.TeeReader(filestoretest.Random(*megabytes<<20), sent), io.Discard)
			transfer(http.MethodGet, nil, received)
			require.Equal(t, sent.Sum32(), received.Sum32())
		})
	}
}
