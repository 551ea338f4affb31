package sqldriver

import (
	"testing"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
)

func TestOnlyALocalServerGoesWithoutVerifiedTLS(t *testing.T) {
	for host, wantTLS := range map[string]bool{"localhost": false, "::1": false, "/run/postgresql": false, "db.example": true, "192.0.2.1": true} {
		settings := config.FromMap(map[string]string{"DB_HOST": host, "DB_USER": "u", "DB_NAME": "d"}).Reader()
		c := ReadServer(settings, zap.NewNop(), "", nil, 1).TLS
		if err := settings.Err(); err != nil || wantTLS != (c != nil && !c.InsecureSkipVerify && c.ServerName == host) {
			t.Errorf("%s: %+v, %v", host, c, err)
		}
	}
}
