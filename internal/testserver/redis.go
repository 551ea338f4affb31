//go:build linux

package testserver

import (
	"errors"
	"strconv"
)

// StartRedis runs redis-server, with args after its own. It keeps no data
// across a restart unless they say so.
func StartRedis(args ...string) (*Process, error) {
	p, err := NewProcess("redis")
	if err != nil {
		return nil, err
	}
	p.Args = append([]string{"redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(p.Port), "--dir", p.Dir, "--save", ""}, args...)
	if err := p.Start(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}
