//go:build linux

// Package filestore_test runs the file store on a real MinIO.
package filestore_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/filestore/s3"
	"github.com/zero/zero/internal/filestoretest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
)

type server struct {
	*testserver.Process
	client  *minio.Core
	buckets atomic.Int32
}

func startMinIO(t *testing.T) *server {
	process := servertest.CloseAtEnd(t)(testserver.StartMinIO())
	client, err := minio.NewCore(process.Addr, &minio.Options{Creds: credentials.NewStaticV4(testserver.MinIOAccessKey, testserver.MinIOSecretKey, "")})
	require.NoError(t, err)
	return &server{Process: process, client: client}
}

func (s *server) setUp(t *testing.T) filestoretest.Setup {
	bucket := fmt.Sprint("bucket-", s.buckets.Add(1))
	require.NoError(t, s.client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
	settings := testserver.MinIOSettings(s.Process)
	settings["S3_BUCKET"], settings["S3_TIMEOUT_MS"] = bucket, "60000"
	return filestoretest.Setup{Backend: s3.Backend(), Settings: settings, Leftovers: func() (count int) {
		for _, name := range []string{"old", "file"} { // MinIO lists only the uploads of an exact name reliably
			result, err := s.client.ListMultipartUploads(t.Context(), bucket, name, "", "", "", 100)
			require.NoError(t, err)
			count += len(result.Uploads)
		}
		return count
	}}
}

func TestContract(t *testing.T) { filestoretest.Run(t, startMinIO(t).setUp) }

func TestStartUp(t *testing.T) {
	s := startMinIO(t)
	for key, want := range map[string]string{"S3_ACCESS_KEY": "InvalidAccessKeyId", "S3_SECRET_KEY": "SignatureDoesNotMatch", "S3_BUCKET": "NoSuchBucket"} {
		settings := testserver.MinIOSettings(s.Process)
		settings[key] = "wrong-value"
		f := filestoretest.New(t, filestoretest.Setup{Backend: s3.Backend(), Settings: settings})
		err := f.App.App.Start(t.Context())
		require.ErrorContains(t, err, key)
		require.ErrorContains(t, err, want)
		require.NotRegexp(t, "wrong-value|zero-test", err.Error()+f.App.Logs())
	}

	s.Kill()
	restarted := make(chan error)
	go func() { restarted <- s.Start() }()
	f := filestoretest.New(t, filestoretest.Setup{Backend: s3.Backend(), Settings: testserver.MinIOSettings(s.Process)})
	err := f.App.App.Start(t.Context())
	require.NoError(t, <-restarted)
	require.NoError(t, err, "start-up waits for a store that is coming up")
	f.Put("file", "x")
}

func TestRestart(t *testing.T) {
	s := startMinIO(t)
	f := filestoretest.New(t, s.setUp(t))
	f.App.Start()
	f.Put("file", "acknowledged")

	_, err := f.Store.Put(t.Context(), "file", io.MultiReader(filestoretest.Random(9<<20), filestoretest.OnRead(s.Kill)))
	require.ErrorContains(t, err, "unavailable")
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		f.WantStatus(http.StatusServiceUnavailable, method, "file")
	}
	health := func() int { return f.App.Call(http.MethodGet, "/.well-known/health", nil).Status }
	require.Equal(t, http.StatusServiceUnavailable, health())

	require.NoError(t, s.Start())
	f.WantContent("file", "acknowledged")
	f.Put("another", "x")
	require.Eventually(t, func() bool { return health() == http.StatusOK && f.Leftovers() == 0 }, time.Minute, 100*time.Millisecond)
	require.NotContains(t, f.App.Logs(), "zero-test")
}

func TestListingPagesAndSkipsForeignKeys(t *testing.T) {
	s := startMinIO(t)
	f := filestoretest.New(t, s.setUp(t))
	f.App.Start()
	var names []string
	for i := range 1005 {
		names = append(names, fmt.Sprintf("dir/%04d", i))
	}
	for _, key := range slices.Concat(names, []string{".hidden", "marker/"}) {
		_, err := s.client.PutObject(t.Context(), f.Settings["S3_BUCKET"], key, strings.NewReader(""), 0, "", "", minio.PutObjectOptions{DisableContentSha256: true})
		require.NoError(t, err)
	}
	require.Equal(t, names, f.Names("", ""))
}
