package harness

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"
)

// Nginx is a downstream that serves the same locations at three base URLs.
type Nginx struct {
	HTTP, HTTPS, HTTP2 string
	CAFile             string // the certificate to trust
}

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
worker_rlimit_nofile 16384;
events { worker_connections 8192; }
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	default_type application/json;
	sendfile on;
	tcp_nopush on;
	open_file_cache max=16;
	keepalive_requests 1000000000;
	ssl_protocols TLSv1.3;
	ssl_certificate cert.pem;
	ssl_certificate_key key.pem;
	root .;
	server { listen %[1]s backlog=4096; listen %[2]s ssl backlog=4096; %[4]s }
	server { listen %[3]s ssl http2; if ($http2 = "") { return 505; } %[4]s }
}`

// StartNginx starts nginx on LoadCore. locations is the body of its server
// blocks, whose root is Dir.
func (h *Harness) StartNginx(ctx context.Context, locations string) (*Nginx, error) {
	addrs, err := FreeAddrs(3)
	if err != nil {
		return nil, err
	}
	config := fmt.Appendf(nil, nginxConfig, addrs[0], addrs[1], addrs[2], locations)
	if err := errors.Join(h.WriteFile("nginx.conf", config), h.writeCertificate()); err != nil {
		return nil, err
	}
	p, err := h.Start(ctx, Command{Name: "nginx", Args: []string{"nginx", "-p", h.Dir, "-c", "nginx.conf"}, Cores: h.LoadCore, Addr: addrs[0]})
	if err != nil {
		return nil, err
	}
	return &Nginx{p.URL(""), "https://" + addrs[1], "https://" + addrs[2], filepath.Join(h.Dir, "cert.pem")}, nil
}

func (h *Harness) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "bench"
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return errors.Join(certErr, keyErr,
		h.WriteFile("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		h.WriteFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}
