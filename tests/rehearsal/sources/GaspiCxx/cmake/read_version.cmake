# There is no such file at this commit.
function(configure_version keyword file)
  file(READ ${file} version)
endfunction()
