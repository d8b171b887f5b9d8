# The widths of the hidden layers (bolt-vgg).
first-512: {train: {rcnn: {hidden: 512, second_hidden: 0}}}
first-1024: {train: {rcnn: {hidden: 1024, second_hidden: 0}}}
first-2048: {train: {rcnn: {hidden: 2048, second_hidden: 0}}}
first-4096: {train: {rcnn: {hidden: 4096, second_hidden: 0}}}
second-100: {train: {rcnn: {hidden: 4096, second_hidden: 100}}}
second-1024: {train: {rcnn: {hidden: 4096, second_hidden: 1024}}}
second-2048: {train: {rcnn: {hidden: 4096, second_hidden: 2048}}}
