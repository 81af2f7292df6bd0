package main

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/util/certs"
)

// authority is one of a cluster's certificate authorities.
type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
	issued      sync.Map
}

func newAuthority(secret *corev1.Secret) (*authority, error) {
	certificate, err := certs.DecodeCertPEM(secret.Data[corev1.TLSCertKey])
	if err != nil {
		return nil, err
	}
	key, err := certs.DecodePrivateKeyPEM(secret.Data[corev1.TLSPrivateKeyKey])
	return &authority{certificate: certificate, key: key}, err
}

// serverConfig presents a certificate from this authority, and trusts only its clients.
func (a *authority) serverConfig(name, address string) (*tls.Config, error) {
	if config, found := a.issued.Load(name); found {
		return config.(*tls.Config), nil
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		IPAddresses: []net.IP{net.ParseIP(address)},
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    time.Now().AddDate(1, 0, 0),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.certificate, public, a.key)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}},
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    x509.NewCertPool(),
		NextProtos:   []string{"h2", "http/1.1"},
	}
	config.ClientCAs.AddCert(a.certificate)
	a.issued.Store(name, config)
	return config, nil
}
