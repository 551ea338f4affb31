//go:build linux

package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const pgbouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
max_client_conn = 500
server_round_robin = 1
`

// StartPgBouncer runs PgBouncer in transaction mode in front of postgres. Its pool
// is small and taken in turn, so that clients change server connections often.
func StartPgBouncer(postgres *Process) (*Process, error) {
	return startPrepared("pgbouncer", func(p *Process) error {
		p.Args = []string{"pgbouncer", "pgbouncer.ini"}
		p.Ready = func() error { return pingPostgres(p) }
		return errors.Join(
			os.WriteFile(filepath.Join(p.Dir, "pgbouncer.ini"), fmt.Appendf(nil, pgbouncerConfig, postgres.Port, p.Port), 0o644),
			os.WriteFile(filepath.Join(p.Dir, "users.txt"), fmt.Appendf(nil, "%q %q\n", SQLUser, SQLPassword), 0o644))
	})
}
