//go:build linux

// Package servertest runs servers for as long as a test lasts.
package servertest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testserver"
)

// CloseAtEnd returns a function for the results of a call such as
// [testserver.StartPostgres]. It ends the test on an error, and otherwise closes
// the Process when the test ends. A failed test shows the end of its output.
func CloseAtEnd(t *testing.T) func(*testserver.Process, error) *testserver.Process {
	return func(p *testserver.Process, err error) *testserver.Process {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() {
			if output := p.Output(); t.Failed() && output != "" {
				t.Logf("%s last printed:\n%s", p.Args[0], output[max(0, len(output)-3000):])
			}
			require.NoError(t, p.Close())
		})
		return p
	}
}
