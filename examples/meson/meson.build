project('matrix-product', 'c', default_options: ['buildtype=release'])

executable('matrix-product', '../matrix-product.c')
