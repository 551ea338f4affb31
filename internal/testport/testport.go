// Package testport reserves loopback ports for servers that start late or restart.
// A port that is only picked and closed can go to another test in the meantime.
package testport

import (
	"strconv"
	"testing"
)

// Address reserves a port until the test ends, and returns it with its host.
func Address(t testing.TB) string {
	t.Helper()
	port, release, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return "127.0.0.1:" + strconv.Itoa(port)
}
