# conv5 features alone, or fused with conv3 features (bolt-vgg).
deep: {train: {network: {neck: direct}}}
fused: {train: {network: {neck: fusion}}}
