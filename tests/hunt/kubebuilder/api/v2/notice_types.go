package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "lab.example/notices/api/v1"
)

// NoticeSpec has the whole of version 1's spec under one field.
type NoticeSpec struct {
	Content v1.NoticeSpec `json:"content"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Notice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              NoticeSpec `json:"spec"`
	// +optional
	Status v1.NoticeStatus `json:"status,omitzero"`
}

// +kubebuilder:object:root=true
type NoticeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Notice `json:"items"`
}

func init() {
	SchemeBuilder.Register(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(SchemeGroupVersion, &Notice{}, &NoticeList{})
		return nil
	})
}
