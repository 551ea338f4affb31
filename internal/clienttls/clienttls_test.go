package clienttls_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/clienttls"
)

func TestAConfigFollowsARenewalAndOutlastsABrokenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certtest.NewCA(t)
		leaf := ca.Issue(t, "old")
		core, logs := observer.New(zap.WarnLevel)
		r := config.FromMap(map[string]string{"CA": ca.File, "CERT": leaf.CertFile, "KEY": leaf.KeyFile}).Reader()
		c := clienttls.Read(r, "CA", "CERT", "KEY").Config(r, zap.New(core))
		if err := r.Err(); err != nil || !c.RootCAs.Equal(ca.Pool) {
			t.Fatalf("got the roots %v, and %v", c.RootCAs, err)
		}
		expect := func(name string) {
			t.Helper()
			time.Sleep(time.Second)
			if pair, err := c.GetClientCertificate(nil); err != nil || pair.Leaf.Subject.CommonName != name {
				t.Errorf("got %v, %v; want the certificate of %s", pair, err, name)
			}
		}
		if err := os.Remove(leaf.KeyFile); err != nil {
			t.Fatal(err)
		}
		expect("old")
		if logs.FilterField(zap.String("variable", "KEY")).Len() != 1 {
			t.Errorf("logged %v", logs.All())
		}
		ca.Issue(t, "renewed").Overwrite(t, leaf)
		expect("renewed")
	})
}
